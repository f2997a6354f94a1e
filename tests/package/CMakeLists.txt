# A sanitized library cannot be linked into an ordinary program.
if(WAKEFUL_SANITIZE)
  return()
endif()

foreach(name IN ITEMS
        an_installed_copy_is_found_by_cmake
        an_installed_copy_is_found_by_pkg_config
        a_subdirectory_without_tls_exports_the_same_names
        the_library_exports_exactly_its_public_functions
        the_library_can_be_loaded_late_and_is_never_unloaded
        each_header_compiles_alone_as_c_and_cxx
        a_missing_libuv_names_its_package)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${name} ${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 LABELS package)
endforeach()
