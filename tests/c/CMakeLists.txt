pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "wakeful: no C tests, because cmocka is missing (libcmocka-dev)")
  return()
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(wakeful_test_support STATIC ${support_sources})
target_include_directories(wakeful_test_support PUBLIC .)
target_link_libraries(wakeful_test_support PUBLIC wakeful_internal PkgConfig::CMOCKA m)

# Linking the whole library anew for each test would take longer than running the tests.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

add_custom_target(c_tests)
file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
if(NOT WAKEFUL_EXAMPLES)
  list(FILTER test_sources EXCLUDE REGEX "/test_examples\\.c$")
endif()
if(NOT WAKEFUL_WITH_URING)
  list(FILTER test_sources EXCLUDE REGEX "/test_io_ring\\.c$")
endif()
if(WIN32)
  include(support/windows/windows.cmake)
else()
  list(FILTER test_sources EXCLUDE REGEX "/test_windows\\.c$")
endif()
foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE wakeful_test_support)
  target_link_options(${name} PRIVATE ${${name}_link_options})
  add_dependencies(c_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 180 LABELS c)
  if(WIN32) # Wine exits with 0 if it loses its server
    set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "  PASSED  "
                         FAIL_REGULAR_EXPRESSION "  (FAILED|ERROR )  ")
  endif()
  if(WAKEFUL_WITH_URING AND name MATCHES "^test_io_(fs|fs_cancel|fs_durable|file_stream)$")
    add_test(NAME ${name}_on_pool COMMAND ${name})
    set_tests_properties(${name}_on_pool PROPERTIES TIMEOUT 180 LABELS c
                         ENVIRONMENT WAKEFUL_FILES=pool)
  endif()
endforeach()

# The inline bodies are compiled with the warning flags of whoever includes them.
add_test(NAME inline_bodies_declare_first
         COMMAND ${CMAKE_C_COMPILER} -xc -std=c99 -fsyntax-only -Werror=declaration-after-statement
                 -I${PROJECT_SOURCE_DIR}/csrc/include
                 ${PROJECT_SOURCE_DIR}/csrc/include/wakeful/inline.h)
set_tests_properties(inline_bodies_declare_first PROPERTIES LABELS c)

foreach(part IN ITEMS explore mistakes stress)
  if(NOT WIN32 AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
