# Added by bindings/lua, whose `lua` and `version` it uses.

get_target_property(prefix ${lua} WAKEFUL_PREFIX)
string(REPLACE "lualuajit" "luajit" program lua${version})
find_program(interpreter NAMES ${program}${CMAKE_EXECUTABLE_SUFFIX} lua HINTS ${prefix}/bin NO_CACHE)
find_path(busted_dir busted/runner.lua NO_CACHE NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
          PATHS /usr/local/share/lua /usr/share/lua PATH_SUFFIXES ${language_version} 5.4)

# Specs start the interpreter again as a child, which has to go through the emulator too.
if(interpreter AND CMAKE_CROSSCOMPILING AND UNIX)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
  file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/lua
       CONTENT "#!/bin/sh\nWAKEFUL_TEST_CROSS=1 exec ${emulator} '${interpreter}' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  set(interpreter ${CMAKE_CURRENT_BINARY_DIR}/lua)
elseif(WIN32 AND CMAKE_CROSSCOMPILING)
  set(wine ${CMAKE_CURRENT_SOURCE_DIR}/windows/run.sh)
endif()

if(interpreter AND busted_dir)
  get_target_property(suffix wakeful_lua SUFFIX)
  file(GLOB specs CONFIGURE_DEPENDS *_spec.lua)
  foreach(spec IN LISTS specs)
    cmake_path(GET spec STEM name)
    add_test(NAME lua_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
             COMMAND ${wine} ${interpreter} ${CMAKE_CURRENT_SOURCE_DIR}/runner.lua ${spec})
    set(environment
        "LUA_PATH=${CMAKE_CURRENT_SOURCE_DIR}/?.lua\;${busted_dir}/?.lua\;${busted_dir}/?/init.lua\;\;"
        "LUA_CPATH=$<TARGET_FILE_DIR:wakeful_lua>/?${suffix}\;${CMAKE_CURRENT_BINARY_DIR}/?${suffix}\;\;"
        "WAKEFUL_TEST_LUA=${interpreter}")
    if(WIN32)
      set(environment "${environment};LUA_INIT=require 'helper'")
    endif()
    set_tests_properties(lua_${name} PROPERTIES LABELS lua TIMEOUT 180 ENVIRONMENT "${environment}")
    if(WIN32) # Wine exits with 0 if it loses its server
      set_tests_properties(lua_${name} PROPERTIES PASS_REGULAR_EXPRESSION "passed, 0 failed")
    endif()
    if(WAKEFUL_WITH_URING AND name MATCHES "^(fs_cancel|fs_durable|formats)_spec$")
      add_test(NAME lua_${name}_on_pool WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
               COMMAND ${interpreter} ${CMAKE_CURRENT_SOURCE_DIR}/runner.lua ${spec})
      set_tests_properties(lua_${name}_on_pool PROPERTIES LABELS lua TIMEOUT 180
                           ENVIRONMENT "${environment};WAKEFUL_FILES=pool")
    endif()
  endforeach()

  # Lua 5.1 and LuaJIT share a folder for modules, so a build for either has to serve the other.
  if(language_version STREQUAL 5.1)
    set(other_program luajit)
    if(version STREQUAL luajit)
      set(other_program lua5.1)
    endif()
    find_program(other_interpreter ${other_program} NO_CACHE)
  endif()
  if(other_interpreter)
    add_test(NAME lua_other_interpreter WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
             COMMAND ${other_interpreter} ${CMAKE_CURRENT_SOURCE_DIR}/runner.lua
                     tests/lua/wait_spec.lua tests/lua/coroutine_spec.lua tests/lua/partial_spec.lua)
    string(REPLACE "=${interpreter}" "=${other_interpreter}" environment "${environment}")
    set_tests_properties(lua_other_interpreter PROPERTIES LABELS lua TIMEOUT 180
                         ENVIRONMENT "${environment}")
  endif()
else()
  message(STATUS "wakeful: no Lua specs, because ${program} or busted is missing (lua-busted)")
endif()

add_library(lua_test_plugin MODULE plugin.c)
target_include_directories(lua_test_plugin PRIVATE
                           $<TARGET_PROPERTY:wakeful_lua_binding,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(lua_test_plugin PRIVATE wakeful::wakeful Threads::Threads)
wakeful_keep_loaded(lua_test_plugin)
if(WIN32)
  target_link_libraries(lua_test_plugin PRIVATE ${lua})
  include(windows/windows.cmake)
endif()
set_target_properties(lua_test_plugin PROPERTIES PREFIX "" OUTPUT_NAME plugin)
add_dependencies(wakeful_lua lua_test_plugin)

if(version STREQUAL 5.4)
  add_test(NAME lua_5_4_5_compiles COMMAND_EXPAND_LISTS
           COMMAND ${CMAKE_C_COMPILER} -fsyntax-only -Werror=implicit-function-declaration
                   "-I$<JOIN:$<TARGET_PROPERTY:${lua},INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
                   -include ${CMAKE_CURRENT_SOURCE_DIR}/host/lua_5_4_5.h
                   -I${PROJECT_SOURCE_DIR}/bindings/lua/native
                   ${PROJECT_SOURCE_DIR}/bindings/lua/native/base/compat.c)
  # A sanitizer that is preloaded for the interpreter would report the compiler's own leaks.
  set_tests_properties(lua_5_4_5_compiles PROPERTIES LABELS lua TIMEOUT 180 ENVIRONMENT LD_PRELOAD=)
endif()

pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND AND NOT WAKEFUL_LUA_INCLUDE_DIR)
  # The C tests' own build of these links the static library, and the binding the shared one.
  file(GLOB support_sources CONFIGURE_DEPENDS ../c/support/*.c)
  add_library(lua_test_host STATIC host/host.c ${support_sources})
  target_compile_definitions(lua_test_host PRIVATE _GNU_SOURCE)
  target_include_directories(lua_test_host PUBLIC ../c)
  target_link_libraries(lua_test_host PUBLIC wakeful::lua PkgConfig::CMOCKA wakeful::libuv
                        Threads::Threads)

  if(WIN32) # for the tests that are left out
    target_compile_options(lua_test_host INTERFACE -Wno-unused-function)
  endif()

  foreach(topic IN ITEMS calls ending guest limits sizes slices state values)
    add_executable(test_lua_${topic} host/test_${topic}.c)
    target_link_libraries(test_lua_${topic} PRIVATE lua_test_host)
    add_dependencies(wakeful_lua test_lua_${topic})
    add_test(NAME lua_host_${topic} COMMAND test_lua_${topic})
    set_tests_properties(lua_host_${topic} PROPERTIES LABELS lua TIMEOUT 180)
  endforeach()
endif()
