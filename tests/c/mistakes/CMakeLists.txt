# A caller's memory checker sees the caller's mistakes, though the library was built without one.
# The checkers on this machine do not know another platform's programs.
if(WAKEFUL_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

function(add_mistake name report)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS c TIMEOUT 60 PASS_REGULAR_EXPRESSION ${report}
                       ENVIRONMENT ASAN_OPTIONS=symbolize=0)
endfunction()

include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=address)
set(CMAKE_REQUIRED_QUIET ON)
check_c_source_compiles("int main(void) { return 0; }" WAKEFUL_HAS_ASAN)
if(WAKEFUL_HAS_ASAN)
  add_executable(mistakes_with_asan mistakes.c)
  target_compile_options(mistakes_with_asan PRIVATE -fsanitize=address)
  target_link_options(mistakes_with_asan PRIVATE -fsanitize=address)
  target_link_libraries(mistakes_with_asan PRIVATE wakeful::wakeful)
  add_dependencies(c_tests mistakes_with_asan)
  add_mistake(asan_finds_a_double_free double-free mistakes_with_asan double_free)
  add_mistake(asan_finds_a_use_after_free heap-use-after-free mistakes_with_asan use_after_free)
  add_mistake(asan_finds_an_overflow heap-buffer-overflow mistakes_with_asan overflow)
else()
  message(STATUS "wakeful: no tests with a caller's AddressSanitizer, because its runtime is missing")
endif()

# Valgrind 3.19 gives up on the debug information that clang writes.
find_program(valgrind valgrind NO_CACHE)
if(valgrind AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  add_executable(mistakes mistakes.c)
  target_link_libraries(mistakes PRIVATE wakeful::wakeful)
  add_dependencies(c_tests mistakes)
  add_mistake(valgrind_finds_a_double_free "Invalid free" ${valgrind} $<TARGET_FILE:mistakes>
              double_free)
else()
  message(STATUS "wakeful: no test with valgrind, which needs valgrind and gcc")
endif()
