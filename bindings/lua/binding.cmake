# How to build the Lua binding for any Lua, as a module or inside another target.

include_guard(GLOBAL)

# Looks for Lua `version` (5.1 to 5.5, or luajit). If it is there, sets `variable` to a target that
# gives its headers and library, and else to nothing. Nothing is cached, so that one build
# directory can serve several versions in turn.
function(wakeful_find_lua variable version)
  set(${variable} "" PARENT_SCOPE)
  string(REPLACE "." "" digits ${version})
  set(target wakeful_lua_${digits}_library)
  if(NOT TARGET ${target})
    set(names lua${version} lua-${version} lua${digits} lua)
    if(version STREQUAL "luajit")
      set(names luajit)
    endif()
    set(found_name "")
    foreach(name IN LISTS names)
      unset(__pkg_config_checked_WAKEFUL_PROBE CACHE)
      pkg_check_modules(WAKEFUL_PROBE QUIET ${name})
      if(WAKEFUL_PROBE_FOUND AND (name STREQUAL "luajit" OR WAKEFUL_PROBE_VERSION MATCHES "^${version}"))
        set(found_name ${name})
        break()
      endif()
    endforeach()
    if(NOT found_name)
      return()
    endif()
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    target_include_directories(${target} INTERFACE ${WAKEFUL_PROBE_INCLUDE_DIRS})
    target_link_directories(${target} INTERFACE ${WAKEFUL_PROBE_LIBRARY_DIRS})
    target_link_libraries(${target} INTERFACE ${WAKEFUL_PROBE_LIBRARIES})
    set_target_properties(${target} PROPERTIES WAKEFUL_PREFIX "${WAKEFUL_PROBE_PREFIX}")
  endif()
  set(${variable} ${target} PARENT_SCOPE)
endfunction()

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
  target_include_directories(${name} PRIVATE ${root}/native PUBLIC ${root}/include)
  target_include_directories(${name} SYSTEM PUBLIC
                             $<TARGET_PROPERTY:${lua},INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(${name} PUBLIC wakeful::wakeful)
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    target_link_libraries(${name} PRIVATE rt) # timer_create, before glibc 2.34
  endif()
endfunction()
