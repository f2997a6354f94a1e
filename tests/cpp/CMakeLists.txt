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
pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
# The headers are compiled with the warning flags of whoever includes them.
add_compile_options(-Wpedantic -Wmissing-field-initializers)

# Without the C tests' private definitions, so that these see what a user's program does.
add_library(cpp_test_support INTERFACE)
target_link_libraries(cpp_test_support INTERFACE $<LINK_ONLY:wakeful_test_support> wakeful::static
                                                 PkgConfig::CMOCKA)

foreach(name IN ITEMS test_cpp_values test_cpp_coroutines)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE cpp_test_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 180 LABELS cpp)
endforeach()

if(COMMAND wakeful_test_page)
  wakeful_test_page(docs/cpp.md)
endif()
