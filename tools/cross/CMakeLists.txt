# What tools/cross.sh builds: each of PARTS, from its folder in SOURCES, with a pkg-config file.

cmake_minimum_required(VERSION 3.20)
project(wakeful_cross LANGUAGES C)

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-O1 -w)

function(install_pkg_config name version)
  list(JOIN ARGN " " libraries)
  file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
prefix=@CMAKE_INSTALL_PREFIX@
Name: @name@
Description: @name@ for @CMAKE_SYSTEM_NAME@
Version: @version@
Cflags: -I${prefix}/include
Libs: -L${prefix}/lib @libraries@
]])
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endfunction()

if(libuv IN_LIST PARTS)
  add_subdirectory(${SOURCES}/libuv libuv EXCLUDE_FROM_ALL)
  set_target_properties(uv_a PROPERTIES EXCLUDE_FROM_ALL OFF OUTPUT_NAME uv)
  get_target_property(system_libraries uv_a LINK_LIBRARIES)
  list(TRANSFORM system_libraries PREPEND -l)
  install(FILES $<TARGET_FILE:uv_a> DESTINATION lib)
  install(DIRECTORY ${SOURCES}/libuv/include/ DESTINATION include)
  install_pkg_config(libuv 1.44.2 -luv ${system_libraries})
endif()

if(lua IN_LIST PARTS)
  set(source ${SOURCES}/lua/src)
  file(GLOB lua_sources ${source}/*.c)
  list(FILTER lua_sources EXCLUDE REGEX "/luac?\\.c$")
  add_executable(interpreter ${source}/lua.c)
  if(WIN32)
    # There a module cannot take Lua's functions from the program, so both use a DLL.
    add_library(lua54 SHARED ${lua_sources})
    target_compile_definitions(lua54 PUBLIC LUA_BUILD_AS_DLL)
    set_target_properties(lua54 PROPERTIES PREFIX "")
  else()
    add_library(lua54 STATIC ${lua_sources})
    target_compile_definitions(lua54 PUBLIC LUA_USE_POSIX LUA_USE_DLOPEN)
    target_link_libraries(lua54 PUBLIC m ${CMAKE_DL_LIBS})
    set_target_properties(interpreter PROPERTIES ENABLE_EXPORTS ON)
  endif()
  target_compile_definitions(lua54 PUBLIC LUA_COMPAT_5_3)
  target_link_libraries(interpreter PRIVATE lua54)
  set_target_properties(interpreter PROPERTIES OUTPUT_NAME lua5.4)
  install(TARGETS lua54 interpreter RUNTIME DESTINATION bin ARCHIVE DESTINATION lib)
  install(FILES ${source}/lua.h ${source}/luaconf.h ${source}/lualib.h ${source}/lauxlib.h
                ${source}/lua.hpp DESTINATION include)
  install_pkg_config(lua5.4 5.4.4 -llua54 -lm)
endif()

if(cmocka IN_LIST PARTS)
  # cmocka's own build would take longer to find these out than to compile.
  set(features ASSERT_H INTTYPES_H SETJMP_H SIGNAL_H STDARG_H STDINT_H STDIO_H STDLIB_H STRING_H
               STRINGS_H TIME_H UNISTD_H GCC_THREAD_LOCAL_STORAGE)
  if(UNIX)
    list(APPEND features SIGLONGJMP STRSIGNAL)
  endif()
  list(TRANSFORM features PREPEND HAVE_)
  add_library(cmocka STATIC ${SOURCES}/cmocka/src/cmocka.c)
  target_compile_definitions(cmocka PRIVATE _GNU_SOURCE ${features})
  target_include_directories(cmocka PRIVATE ${SOURCES}/cmocka/include)
  install(TARGETS cmocka ARCHIVE DESTINATION lib)
  install(FILES ${SOURCES}/cmocka/include/cmocka.h DESTINATION include)
  install_pkg_config(cmocka 1.1.5 -lcmocka)
endif()
