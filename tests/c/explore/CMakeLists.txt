# The explorer switches stacks, which the sanitizers cannot follow, and checks memory by itself.
# What it checks is the same on every platform, and musl cannot switch stacks.
if(WAKEFUL_SANITIZE OR CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()

get_target_property(sources wakeful_objects SOURCES)
set(calls ${sources})
list(FILTER calls INCLUDE REGEX "/io/(describe_fd|offload|resource|secret)\\.c$")
# The explorer supplies the locks and the waits on a word.
list(FILTER sources EXCLUDE REGEX "/csrc/(io/|inspect/|sys/mutex|sys/[a-z]+/word)")
add_library(wakeful_explored STATIC ${sources} ${calls})
target_compile_definitions(wakeful_explored PUBLIC WK_EXPLORE)
target_compile_options(wakeful_explored PRIVATE -O1)
target_link_libraries(wakeful_explored PUBLIC wakeful_private)

add_library(explorer OBJECT explorer.c quarantine.c race.c system.c)
target_link_libraries(explorer PUBLIC wakeful_explored PkgConfig::CMOCKA)
foreach(name IN ITEMS clock_gettime pthread_create pthread_self pthread_join pthread_detach
                      poll write wk__poller_wait wk__poller_signal wk__poller_close)
  target_link_options(explorer PUBLIC LINKER:--wrap=${name})
endforeach()

file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(program IN LISTS programs)
  get_filename_component(name ${program} NAME_WE)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE explorer)
  add_dependencies(c_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 240 LABELS c)
endforeach()
