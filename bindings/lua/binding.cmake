# How to build the Lua binding for any Lua, as a module or inside another target.

include_guard(GLOBAL)

# Makes `name` a static library of the binding, with its Lua side embedded. It uses the headers of
# the target `lua`, and leaves it to you to link that: a module must not.
function(wakeful_add_lua_binding name lua)
  set(root ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  file(GLOB_RECURSE c_sources CONFIGURE_DEPENDS ${root}/native/*.c)
  file(GLOB_RECURSE lua_sources CONFIGURE_DEPENDS ${root}/wakeful/*.lua)
  set(embedded ${CMAKE_CURRENT_BINARY_DIR}/${name}_sources.c)
  add_custom_command(OUTPUT ${embedded} DEPENDS ${lua_sources} ${root}/embed.cmake
                     COMMAND ${CMAKE_COMMAND} -DDIRECTORY=${root}/wakeful -DOUTPUT=${embedded}
                             -P ${root}/embed.cmake)
  add_library(${name} STATIC ${c_sources} ${embedded})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_include_directories(${name} PRIVATE ${root}/native
                             PUBLIC $<BUILD_INTERFACE:${root}/include>)
  target_include_directories(${name} SYSTEM PUBLIC
                             $<BUILD_INTERFACE:$<TARGET_PROPERTY:${lua},INTERFACE_INCLUDE_DIRECTORIES>>)
  target_compile_definitions(${name} PUBLIC
                             $<BUILD_INTERFACE:$<TARGET_PROPERTY:${lua},INTERFACE_COMPILE_DEFINITIONS>>)
  target_link_libraries(${name} PUBLIC wakeful::wakeful)
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    target_link_libraries(${name} PRIVATE rt) # timer_create, before glibc 2.34
  endif()
endfunction()
