# The rest of this folder is pytest's. A sanitized library cannot be loaded by an ordinary plugin.
find_program(lua_program lua5.4 NO_CACHE)
if(TARGET wakeful_lua AND lua_program AND WAKEFUL_LUA MATCHES "^(5.4)?$" AND NOT WAKEFUL_SANITIZE)
  add_test(NAME plain_lua_awaits_the_plugins_future
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/plugin_for_lua.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(plain_lua_awaits_the_plugins_future PROPERTIES TIMEOUT 300 LABELS package)
endif()

# The tests compile these files themselves. This target only tells clang-tidy how.
if(TARGET python_glue)
  file(GLOB plugin CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/plugin/*.c)
  add_library(interop_sources OBJECT EXCLUDE_FROM_ALL link.c ${plugin})
  target_include_directories(interop_sources PRIVATE
                             $<TARGET_PROPERTY:python_glue,INCLUDE_DIRECTORIES>)
endif()
