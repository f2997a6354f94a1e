# The explorer switches stacks, which the sanitizers cannot follow, and checks memory by itself.
if(WAKEFUL_SANITIZE OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/csrc/*/*.c)
list(FILTER sources EXCLUDE REGEX "/csrc/io/")
add_library(wakeful_explored STATIC ${sources})
target_compile_definitions(wakeful_explored PUBLIC WK_EXPLORE)
target_compile_options(wakeful_explored PRIVATE -O1)
target_link_libraries(wakeful_explored PUBLIC wakeful_private)

add_library(explorer OBJECT explorer.c quarantine.c race.c)
target_link_libraries(explorer PUBLIC wakeful_explored PkgConfig::CMOCKA)
target_link_options(explorer PUBLIC
                    LINKER:--wrap=wk__poller_wait,--wrap=wk__poller_signal,--wrap=wk__poller_close)

foreach(name IN ITEMS test_races test_sync_races)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE explorer)
  add_dependencies(c_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 240 LABELS c)
endforeach()
