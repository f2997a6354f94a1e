# The C tests of the parts that WAKEFUL_BARE has, as WebAssembly under node: see run.mjs.

find_program(NODE node REQUIRED)

set(support ${CMAKE_CURRENT_SOURCE_DIR}/../support)
add_library(wakeful_test_support STATIC harness.c ${support}/allocator.c ${support}/gate.c
            ${support}/counting_waker.c ${support}/probe.c ${support}/runtime.c)
target_compile_definitions(wakeful_test_support PUBLIC _GNU_SOURCE WK__LINUX=0 WK__BARE)
target_include_directories(wakeful_test_support PUBLIC . .. ${PROJECT_SOURCE_DIR}/csrc)
target_link_libraries(wakeful_test_support PUBLIC wakeful::static)
# What the build lacks becomes an import of the module.
target_link_options(wakeful_test_support INTERFACE LINKER:--import-symbols)

set(topics bound broadcast channel finished_work future future_from interval join_all join_set
           local_set notify oneshot scheduling select semaphore steps task tick timeout timer value
           wheel)
list(TRANSFORM topics REPLACE ".+" "../test_\\0.c")
set(modules "")
foreach(source IN LISTS topics ITEMS test_bare.c)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE wakeful_test_support)
  list(APPEND modules $<TARGET_FILE:${name}>)
endforeach()

# node crashes if it collects garbage inside one of its fast calls to WASI.
add_test(NAME wasm COMMAND ${NODE} --no-warnings --no-turbo-fast-api-calls
                           ${CMAKE_CURRENT_SOURCE_DIR}/run.mjs ${modules})
set_tests_properties(wasm PROPERTIES TIMEOUT 300)
