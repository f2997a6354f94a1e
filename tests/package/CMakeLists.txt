# A sanitized library cannot be linked into an ordinary program.
if(WAKEFUL_SANITIZE)
  return()
endif()

set(names
    an_installed_copy_is_found_by_cmake
    an_installed_copy_is_found_by_pkg_config
    a_subproject_takes_its_parents_libraries_and_exports_the_same_names
    the_library_exports_exactly_its_public_functions
    the_library_can_be_loaded_late_and_is_never_unloaded
    each_header_compiles_alone_as_c_and_cxx
    a_missing_libuv_names_its_package)

get_target_property(definitions wakeful COMPILE_DEFINITIONS)
if(WK__LOADS_OPENSSL IN_LIST definitions)
  list(APPEND names openssl_is_loaded_at_its_first_use_and_named_if_it_is_missing)
endif()

set(lua_arguments "")
if(TARGET wakeful::lua AND NOT WAKEFUL_LUA_INCLUDE_DIR)
  foreach(variable IN ITEMS lua version)
    get_directory_property(${variable} DIRECTORY ${PROJECT_SOURCE_DIR}/bindings/lua
                           DEFINITION ${variable})
  endforeach()
  get_target_property(module ${lua} WAKEFUL_MODULE)
  set(lua_arguments ${version} ${module})
  list(APPEND names an_installed_copy_gives_cmake_the_lua_binding
                    an_installed_copy_gives_pkg_config_the_lua_binding
                    the_cpp_game_builds_outside_the_checkout_and_plays)
endif()

foreach(name IN LISTS names)
  add_test(NAME ${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${name} ${PROJECT_BINARY_DIR} ${lua_arguments})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 LABELS package)
endforeach()
