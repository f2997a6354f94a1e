# Only these tests need a C++ compiler. A toolchain file that names none must not get this machine's.
if(NOT TARGET wakeful_test_support OR (CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_COMPILER))
  return()
endif()
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(STATUS "wakeful: no C++ tests, because a C++ compiler is missing (g++)")
  return()
endif()
enable_language(CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
# The headers are compiled with the warning flags of whoever includes them.
add_compile_options(-Wpedantic -Wmissing-field-initializers)

foreach(name IN ITEMS test_cpp_values test_cpp_coroutines)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE wakeful_test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 180 LABELS cpp)
endforeach()

if(COMMAND wakeful_test_page)
  wakeful_test_page(docs/cpp.md)
endif()
