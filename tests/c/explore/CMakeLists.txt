# The explorer switches stacks, which the sanitizers cannot follow, and checks memory by itself.
if(WAKEFUL_SANITIZE OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/csrc/*/*.c)
list(FILTER sources EXCLUDE REGEX /csrc/io/)
add_library(wakeful_explored STATIC ${sources})
target_compile_definitions(wakeful_explored PUBLIC WK_EXPLORE)
target_compile_options(wakeful_explored PRIVATE -O1)
target_link_libraries(wakeful_explored PUBLIC wakeful_private)

add_executable(test_races test_races.c explorer.c quarantine.c)
target_link_libraries(test_races PRIVATE wakeful_explored PkgConfig::CMOCKA)
target_link_options(test_races PRIVATE LINKER:--wrap=uv_run,--wrap=uv_async_send)
add_dependencies(c_tests test_races)
add_test(NAME test_races COMMAND test_races)
set_tests_properties(test_races PROPERTIES TIMEOUT 240 LABELS c)
