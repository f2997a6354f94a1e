# Added by bindings/lua, whose `lua` and `version` it uses.

get_target_property(prefix ${lua} WAKEFUL_PREFIX)
string(REPLACE "lualuajit" "luajit" program lua${version})
find_program(interpreter NAMES ${program} lua HINTS ${prefix}/bin NO_CACHE)
find_path(busted_dir busted/runner.lua NO_CACHE NO_DEFAULT_PATH
          PATHS /usr/local/share/lua /usr/share/lua PATH_SUFFIXES ${language_version} 5.4)

if(interpreter AND busted_dir)
  file(GLOB specs CONFIGURE_DEPENDS *_spec.lua)
  foreach(spec IN LISTS specs)
    cmake_path(GET spec STEM name)
    add_test(NAME lua_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
             COMMAND ${interpreter} ${CMAKE_CURRENT_SOURCE_DIR}/runner.lua ${spec})
    set(environment
        "LUA_PATH=${CMAKE_CURRENT_SOURCE_DIR}/?.lua\;${busted_dir}/?.lua\;${busted_dir}/?/init.lua\;\;"
        "LUA_CPATH=$<TARGET_FILE_DIR:wakeful_lua>/?.so\;${CMAKE_CURRENT_BINARY_DIR}/?.so\;\;"
        "WAKEFUL_TEST_LUA=${interpreter}")
    set_tests_properties(lua_${name} PROPERTIES LABELS lua TIMEOUT 180 ENVIRONMENT "${environment}")
  endforeach()
else()
  message(STATUS "wakeful: no Lua specs, because ${program} or busted is missing (lua-busted)")
endif()
