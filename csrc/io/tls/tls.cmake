# Adds TLS to both libraries. The archive is linked with OpenSSL, since the linker leaves out what a
# program does not use. The shared library loads it at its first use: see openssl.h.

set(tls_dir ${CMAKE_CURRENT_LIST_DIR})
file(GLOB tls_sources CONFIGURE_DEPENDS ${tls_dir}/*.c)
list(FILTER tls_sources EXCLUDE REGEX "/(absent|openssl_table)\\.c$")
set(openssl OpenSSL::SSL OpenSSL::Crypto)
if(NOT WAKEFUL_WITH_TLS)
  set(tls_sources ${tls_dir}/absent.c)
  set(openssl "")
endif()

# Older versions call their library from inline functions, which the table cannot reach.
if(WAKEFUL_WITH_TLS AND WAKEFUL_IS_ELF AND OPENSSL_VERSION VERSION_GREATER_EQUAL 3
   AND OPENSSL_SSL_LIBRARY MATCHES "\\.so$")
  target_sources(wakeful PRIVATE ${tls_sources} ${tls_dir}/openssl_table.c sys/posix/library.c)
  target_compile_definitions(wakeful PRIVATE WK__LOADS_OPENSSL)
  target_include_directories(wakeful SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR})
  # Named for their run path, and for a call that the table lacks. The linker drops them otherwise.
  target_link_libraries(wakeful PRIVATE -Wl,--push-state,--as-needed ${OPENSSL_SSL_LIBRARY}
                        ${OPENSSL_CRYPTO_LIBRARY} -Wl,--pop-state ${CMAKE_DL_LIBS})

  # A tool that bundles a wheel's libraries renames them, and sees only those that something is
  # linked with. So this empty library is, and libwakeful loads OpenSSL through it.
  if(WAKEFUL_BUNDLE_OPENSSL)
    file(CONFIGURE OUTPUT bundle.c CONTENT "typedef int nothing;\n")
    add_library(wakeful_openssl MODULE ${CMAKE_CURRENT_BINARY_DIR}/bundle.c)
    set_target_properties(wakeful_openssl PROPERTIES OUTPUT_NAME openssl-bundle)
    target_link_libraries(wakeful_openssl PRIVATE -Wl,--no-as-needed ${openssl})
    add_dependencies(wakeful wakeful_openssl)
    set_source_files_properties(${tls_dir}/openssl_table.c PROPERTIES COMPILE_DEFINITIONS
                                [[WK__OPENSSL_FILE="$ORIGIN/libopenssl-bundle.so"]])
    install(TARGETS wakeful_openssl DESTINATION wakeful COMPONENT python EXCLUDE_FROM_ALL)
  endif()
else()
  target_sources(wakeful PRIVATE ${tls_sources})
  target_link_libraries(wakeful PRIVATE ${openssl})
endif()

target_sources(wakeful_static PRIVATE ${tls_sources})
if(WAKEFUL_WITH_TLS)
  # wakeful-config.cmake makes the installed archive's target.
  target_link_libraries(wakeful_static PRIVATE "$<BUILD_INTERFACE:${openssl}>"
                        $<INSTALL_INTERFACE:wakeful::openssl>)
endif()
