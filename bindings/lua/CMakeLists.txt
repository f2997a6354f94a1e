include(binding.cmake)

set(WAKEFUL_LUA "" CACHE STRING "5.1 to 5.5 or luajit; by default the first that is found")
set(WAKEFUL_LUA_INCLUDE_DIR "" CACHE PATH "That Lua's headers, if pkg-config does not know them")
set(WAKEFUL_LUA_MODULE_DIR "" CACHE STRING "Where the module goes; by default lib/lua/X.Y")

set(lua ${WAKEFUL_LUA_TARGET})
if(NOT lua AND NOT WAKEFUL_LUA_INCLUDE_DIR)
  wakeful_first_library(lua Lua::Lua lua::lua lua liblua lua_static luajit)
endif()

if(lua)
  set(version ${WAKEFUL_LUA})
elseif(WAKEFUL_LUA_INCLUDE_DIR)
  set(lua wakeful_lua_headers)
  set(version ${WAKEFUL_LUA})
  add_library(${lua} INTERFACE IMPORTED)
  target_include_directories(${lua} INTERFACE ${WAKEFUL_LUA_INCLUDE_DIR})
elseif(WAKEFUL_LUA)
  set(version ${WAKEFUL_LUA})
  wakeful_find_lua(lua ${version})
  if(NOT lua)
    message(FATAL_ERROR "WAKEFUL_LUA=${version} needs that Lua's headers, which pkg-config does not "
                        "find. On Debian and Ubuntu they are in liblua5.X-dev or libluajit-5.1-dev.")
  endif()
else()
  wakeful_lua_versions(candidates)
  foreach(candidate IN LISTS candidates)
    set(version ${candidate})
    wakeful_find_lua(lua ${version})
    if(lua)
      break()
    endif()
  endforeach()
  if(NOT lua)
    message(STATUS "wakeful: no Lua module, because Lua's headers are missing (liblua5.4-dev)")
    return()
  endif()
endif()
string(REPLACE "luajit" "5.1" language_version "${version}")

wakeful_add_lua_binding(wakeful_lua_binding ${lua})
set_target_properties(wakeful_lua_binding PROPERTIES OUTPUT_NAME wakeful-lua${version})

# For hosts: the binding with Lua itself.
add_library(wakeful_lua_host INTERFACE)
target_link_libraries(wakeful_lua_host INTERFACE wakeful_lua_binding ${lua})
add_library(wakeful::lua ALIAS wakeful_lua_host)

# The module takes Lua's symbols from the program that loads it.
file(CONFIGURE OUTPUT entry.c CONTENT [[
#include <wakeful/lua.h>
const lua_CFunction wkl_entry = luaopen_wakeful;
]])
add_library(wakeful_lua MODULE ${CMAKE_CURRENT_BINARY_DIR}/entry.c)
target_link_libraries(wakeful_lua PRIVATE wakeful_lua_binding)
set_target_properties(wakeful_lua PROPERTIES PREFIX "" OUTPUT_NAME wakeful SUFFIX .so)
# lua_close unloads modules, while a host may still hold our futures and references.
wakeful_keep_loaded(wakeful_lua)
if(WIN32)
  # There it has to name the DLL that has them.
  set_target_properties(wakeful_lua PROPERTIES SUFFIX .dll)
  target_link_libraries(wakeful_lua PRIVATE ${lua})
elseif(APPLE)
  target_link_options(wakeful_lua PRIVATE LINKER:-undefined,dynamic_lookup)
else()
  target_link_options(wakeful_lua PRIVATE LINKER:--undefined=luaopen_wakeful)
endif()

if(WAKEFUL_INSTALL)
  include(install.cmake)
endif()

if(WAKEFUL_TESTS AND WAKEFUL_BINDINGS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/lua ${PROJECT_BINARY_DIR}/tests/lua)
endif()
