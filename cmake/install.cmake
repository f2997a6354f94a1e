# Installs the C library as the components "runtime" (the shared library) and "development".

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/wakeful)
set(generated_dir ${PROJECT_BINARY_DIR}/package)

install(TARGETS wakeful EXPORT wakeful_shared
        LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        RUNTIME COMPONENT runtime ARCHIVE COMPONENT development)
install(TARGETS wakeful_static EXPORT wakeful_static ARCHIVE COMPONENT development)
install(DIRECTORY csrc/include/wakeful TYPE INCLUDE COMPONENT development)

foreach(kind IN ITEMS shared static)
  install(EXPORT wakeful_${kind} NAMESPACE wakeful:: FILE wakeful-${kind}.cmake
          DESTINATION ${package_dir} COMPONENT development)
endforeach()
configure_file(cmake/wakeful-config.cmake.in ${generated_dir}/wakeful-config.cmake @ONLY)
write_basic_package_version_file(${generated_dir}/wakeful-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${generated_dir}/wakeful-config.cmake ${generated_dir}/wakeful-config-version.cmake
        DESTINATION ${package_dir} COMPONENT development)
install(FILES cmake/libraries.cmake RENAME wakeful-libraries.cmake
        DESTINATION ${package_dir} COMPONENT development)

# The paths are relative to the file itself, so `cmake --install --prefix` works too.
file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_requires "libuv >= 1.44")
if(WAKEFUL_WITH_URING)
  string(APPEND pc_requires ", liburing")
endif()
if(WAKEFUL_WITH_TLS)
  string(APPEND pc_requires ", openssl")
endif()
configure_file(cmake/wakeful.pc.in ${generated_dir}/wakeful.pc @ONLY)
install(FILES ${generated_dir}/wakeful.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
