# The build with WAKEFUL_BARE: an archive of the scheduler, LocalSet, channels and timers, on
# nothing but the C library.

set(csrc ${PROJECT_SOURCE_DIR}/csrc)
set(patterns base future sync task time driver runtime ops sys/bare)
list(TRANSFORM patterns REPLACE ".+" "${csrc}/\\0/*.c")
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
list(FILTER sources EXCLUDE REGEX "/runtime/(blocking|local_pool)\\.c$")

add_library(wakeful_static STATIC ${sources} ${csrc}/sys/mutex.c ${csrc}/sys/status.c
                                  ${csrc}/sys/posix/uring.c)
target_compile_definitions(wakeful_static PRIVATE _GNU_SOURCE WK__LINUX=0 WK__BARE
                                                  $<$<CONFIG:Debug>:WK_ASSERTIONS>)
target_include_directories(wakeful_static PRIVATE ${csrc} PUBLIC ${csrc}/include)
# The archive holds machine code, so that any compiler can link it.
set_target_properties(wakeful_static PROPERTIES OUTPUT_NAME wakeful
                                                INTERPROCEDURAL_OPTIMIZATION OFF)
add_library(wakeful::static ALIAS wakeful_static)

if(WAKEFUL_INSTALL)
  install(TARGETS wakeful_static ARCHIVE)
  install(DIRECTORY ${csrc}/include/wakeful TYPE INCLUDE)
endif()

if(WAKEFUL_TESTS AND CMAKE_SYSTEM_PROCESSOR STREQUAL wasm32)
  enable_testing()
  add_subdirectory(tests/c/bare)
endif()
