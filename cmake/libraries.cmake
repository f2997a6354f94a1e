# Finds the libraries behind Wakeful, for its own build and for the installed package. Both run
# inside other projects, so every variable and target here has Wakeful's name in it.
# find_package(PkgConfig) comes first, and may have failed.

include_guard(GLOBAL)

# Sets `variable` to the first of the other arguments that is a library's target, or to nothing.
function(wakeful_first_library variable)
  set(${variable} "" PARENT_SCOPE)
  foreach(name IN LISTS ARGN)
    if(TARGET ${name})
      get_target_property(type ${name} TYPE)
      if(type MATCHES "^(STATIC|SHARED|INTERFACE|UNKNOWN)_LIBRARY$")
        set(${variable} ${name} PARENT_SCOPE)
        return()
      endif()
    endif()
  endforeach()
endfunction()

# Makes the target wakeful::`name`, if pkg-config has that module in `version` or newer.
function(wakeful_find_module name version)
  string(TOUPPER WAKEFUL_${name} prefix)
  if(PKG_CONFIG_FOUND AND NOT TARGET wakeful::${name})
    pkg_check_modules(${prefix} QUIET IMPORTED_TARGET GLOBAL ${name}>=${version})
    if(${prefix}_FOUND)
      add_library(wakeful::${name} INTERFACE IMPORTED GLOBAL)
      target_link_libraries(wakeful::${name} INTERFACE PkgConfig::${prefix})
    endif()
  endif()
endfunction()

# Makes the target wakeful::libuv, from the host project's libuv or else the system's.
function(wakeful_find_libuv)
  set(library ${WAKEFUL_LIBUV_TARGET})
  if(NOT library)
    wakeful_first_library(library uv_a uv libuv::uv_a libuv::uv libuv::libuv)
  endif()
  if(library AND NOT TARGET wakeful::libuv)
    add_library(wakeful::libuv INTERFACE IMPORTED GLOBAL)
    target_link_libraries(wakeful::libuv INTERFACE ${library})
  endif()
  wakeful_find_module(libuv 1.44)
endfunction()

# Looks for Lua `version` (5.1 to 5.5, or luajit). If it is there, sets `variable` to a target that
# gives its headers and library, and else to nothing. Nothing is cached, so that one build
# directory can serve several versions in turn.
function(wakeful_find_lua variable version)
  set(${variable} "" PARENT_SCOPE)
  string(REPLACE "." "" digits ${version})
  set(target wakeful_lua_${digits}_library)
  if(NOT TARGET ${target})
    if(NOT PKG_CONFIG_FOUND)
      return()
    endif()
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
    set_target_properties(${target} PROPERTIES WAKEFUL_PREFIX "${WAKEFUL_PROBE_PREFIX}"
                                               WAKEFUL_MODULE ${found_name})
  endif()
  set(${variable} ${target} PARENT_SCOPE)
endfunction()

# Sets `variable` to the versions of Lua to try, best first.
function(wakeful_lua_versions variable)
  set(${variable} 5.4 5.5 5.3 luajit 5.2 5.1 PARENT_SCOPE)
  if(WAKEFUL_LUA)
    set(${variable} ${WAKEFUL_LUA} PARENT_SCOPE)
  endif()
endfunction()
