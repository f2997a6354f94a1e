file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

# Not built here: see sys/bare/bare.cmake. This puts them in compile_commands.json, for clang-tidy.
file(GLOB bare_sources CONFIGURE_DEPENDS sys/bare/*.c runtime/blocking_absent.c)
list(REMOVE_ITEM sources ${bare_sources})
add_library(wakeful_bare OBJECT EXCLUDE_FROM_ALL ${bare_sources})
target_compile_definitions(wakeful_bare PRIVATE _GNU_SOURCE WK__LINUX=0 WK__BARE)
target_include_directories(wakeful_bare PRIVATE . include)

# A file in sys/linux takes the place of the file of that name in sys/posix.
file(GLOB linux_sources CONFIGURE_DEPENDS sys/linux/*.c)
if(CMAKE_SYSTEM_NAME MATCHES "Linux|Android" AND NOT WAKEFUL_PORTABLE)
  set(is_linux 1)
  if(NOT WAKEFUL_WITH_URING)
    list(FILTER linux_sources EXCLUDE REGEX "/uring\\.c$")
    list(FILTER sources EXCLUDE REGEX "/linux/uring\\.c$")
  endif()
  list(TRANSFORM linux_sources REPLACE "/linux/([^/]+)$" "/posix/\\1" OUTPUT_VARIABLE left_out)
  # Not built: it puts the fallbacks in compile_commands.json, for clang-tidy and editors.
  add_library(wakeful_fallbacks OBJECT EXCLUDE_FROM_ALL ${left_out})
  target_compile_definitions(wakeful_fallbacks PRIVATE _GNU_SOURCE WK__LINUX=0)
  target_include_directories(wakeful_fallbacks PRIVATE . include)
  target_link_libraries(wakeful_fallbacks PRIVATE wakeful::libuv)
else()
  set(is_linux 0)
  set(left_out ${linux_sources})
endif()
list(REMOVE_ITEM sources ${left_out})

set(libraries wakeful::libuv Threads::Threads m)
set(definitions _GNU_SOURCE WK__LINUX=${is_linux} $<$<CONFIG:Debug>:WK_ASSERTIONS>)
if(WIN32)
  include(sys/windows/windows.cmake)
else()
  list(FILTER sources EXCLUDE REGEX "/sys/windows/[^/]+$")
endif()
if(WAKEFUL_WITH_URING)
  list(APPEND libraries wakeful::liburing)
endif()
if(WAKEFUL_WITH_TLS)
  list(APPEND definitions WK_WITH_TLS)
endif()
list(FILTER sources EXCLUDE REGEX "/io/tls/[^/]+$|/sys/[a-z]+/library\\.c$")

# What it takes to compile the sources, or a test that looks inside them.
add_library(wakeful_private INTERFACE)
target_compile_definitions(wakeful_private INTERFACE ${definitions})
target_include_directories(wakeful_private INTERFACE . include)
target_compile_options(wakeful_private INTERFACE ${system_options})
target_link_libraries(wakeful_private INTERFACE ${libraries})

add_library(wakeful_objects OBJECT ${sources})
target_link_libraries(wakeful_objects PRIVATE wakeful_private)
target_compile_definitions(wakeful_objects PRIVATE WK__BUILDING)
add_library(wakeful SHARED $<TARGET_OBJECTS:wakeful_objects>)
target_compile_definitions(wakeful PRIVATE WK__BUILDING)

# The archive holds machine code, so that any compiler can link it. A parent project that does not
# install it links it with the same compiler, and so is spared a second build.
if(CMAKE_INTERPROCEDURAL_OPTIMIZATION AND NOT on_demand)
  add_library(wakeful_static STATIC ${sources})
  set_target_properties(wakeful_static PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
else()
  add_library(wakeful_static STATIC $<TARGET_OBJECTS:wakeful_objects>)
endif()

foreach(library IN ITEMS wakeful wakeful_static)
  target_link_libraries(${library} PRIVATE ${libraries})
  target_compile_definitions(${library} PRIVATE ${definitions})
  target_include_directories(${library} PRIVATE .)
  target_compile_options(${library} PRIVATE ${system_options})
  target_include_directories(${library} PUBLIC
                             $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

include(io/tls/tls.cmake)

if(WIN32)
  target_compile_definitions(wakeful_static PUBLIC WK_STATIC)
endif()
set_target_properties(wakeful PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(wakeful_static PROPERTIES OUTPUT_NAME wakeful EXPORT_NAME static)
add_library(wakeful::wakeful ALIAS wakeful)
add_library(wakeful::static ALIAS wakeful_static)

# Lua unloads its modules when a state closes, while our threads and wakers live on.
wakeful_keep_loaded(wakeful)
if(WAKEFUL_IS_ELF)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(wakeful PRIVATE LINKER:--version-script=${exports})
  set_target_properties(wakeful PROPERTIES LINK_DEPENDS ${exports})
endif()

add_library(wakeful_internal INTERFACE)
target_link_libraries(wakeful_internal INTERFACE wakeful_static wakeful_private ${openssl})
