# Included by tests/c/CMakeLists.txt, whose `test_sources` it shortens.

target_sources(wakeful_test_support PRIVATE ${CMAKE_CURRENT_LIST_DIR}/lacking.c)
target_compile_options(wakeful_test_support INTERFACE -Wno-unused-function)
set(headers ${CMAKE_CURRENT_BINARY_DIR}/posix)
foreach(name IN ITEMS sys/utsname sys/wait)
  file(CONFIGURE OUTPUT ${headers}/${name}.h CONTENT "")
endforeach()
target_include_directories(wakeful_test_support PUBLIC ${headers})

# The functions that each test interposes.
set(test_io_errors_link_options LINKER:--wrap=wk__fd_accept)
set(test_io_fs_remove_link_options LINKER:--wrap=wk__posix_unlinkat)
foreach(name IN ITEMS close mkdir readlink rename write)
  list(APPEND test_io_fs_cancel_link_options LINKER:--wrap=wk__posix_${name})
endforeach()

# Every test in these needs what Windows lacks. test_windows.c covers its side of the same ground.
set(needs_fork assertions host_fds host_process io_child io_reaping io_tls_exit)
set(needs_a_shell examples io_process io_process_cancel)
set(needs_fd_flags io_fd io_shared)
foreach(name IN LISTS needs_fork needs_a_shell needs_fd_flags ITEMS io_watch thread_shortage)
  list(FILTER test_sources EXCLUDE REGEX "/test_${name}\\.c$")
endforeach()
