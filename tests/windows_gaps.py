"""The tests that do not run on Windows, by what they need. conftest.py applies this there.

An entry is a file's name without `test_` and `.py`, alone or with the start of a test's name after
its `test_`. A `*` stands for anything. python/test_windows.py has what Windows does in its own way.
"""

from fnmatch import fnmatchcase

GAPS = {
    # What Windows lacks.
    "fork": """
        cpython_suite
        exit a_forked_child
        files a_forked_child
        io_unix a_forked_child
        lua_pool a_worker_loads_c_modules_and_survives_a_fork
        monitors the_environment_traces_every_loop
        process a_child_forked
        process the_workers_of_each_start_method
    """,
    "POSIX signals": """
        blocking_threads a_call_and_its_child_have_the_callers_signal_mask
        channel a_signal_ends
        dump a_signal_writes
        dump what_is_no_open_loop_or_signal
        ignored_sigchld
        io_unix *signal
        io_unix a_hosts_wakeup_fd
        io_unix a_sigchld_handler
        io_unix ctrl_c
        libraries uvicorn
        process ctrl_c
        runtime ctrl_c
        service
        spawn_blocking the_call_blocks_no_signal
    """,
    "a POSIX shell and its programs": """
        docs the_benchmark_commands
        dump a_read_of_a_childs_output
        dump each_wait_of_asyncio
        files a_child_that_shares
        io_subprocess
        io_unix a_subprocess_reads
        io_unix threads_may_start_subprocesses
        libraries anyio_sockets_and_processes
        tutorial
    """,
    "Unix sockets": """
        io_connect a_unix_connect
        io_datagrams queued_datagrams_leave
        io_programs
        io_streams any_mix_of_reads
        io_transports writing_to_a_closed_peer
        io_unix a_unix_server
    """,
    "FIFOs, devices, permissions or Linux's text files": """
        dump a_file_call_shows_its_path
        files a_descriptor_and_an_opener
        files a_fifo
        files long_records_that_are_appended
        files the_manuals_program
        files a_full_disk
        files_property a_pipe_that_gives_short_reads
    """,
    "limits on resources": """
        files a_failed_flush
        io_unix a_server_out_of_fds
        local_pool a_pool_that_cannot_start
        watch_limit
    """,
    "Linux's view of a process": """
        abi every_exported_symbol
        abi the_process_has_one_copy
        leaks 100_000_tasks
        leaks 1_000_loops
    """,
    "a dump of a thread that is blocked": """
        dump a_caller_waits_for_the_lua_call_that_blocks
        dump a_lua_function_that_starts_in_place
        dump another_thread_sees_the_
        lua_pool a_dump_of_the_loop_shows_the_job
        monitors the_watchdog_covers_later_loops
        monitors the_watchdog_names_the_lua_line
    """,
    "a pool thread that keeps its Python state": """
        blocking_threads thread_local_values
    """,
    "news that the reader of a one-way pipe has left": """
        io_pipes an_idle_writer_learns*False]
    """,
    "a socketpair that makes no connection, and a name for a socket that is not bound": """
        io_connect a_socket_class_that_was_replaced
        io_connect an_audit_hook_can_refuse
    """,
    "the kernel's sendfile": """
        io_transports a_sendfile_fails
    """,
    "sockets and files that share their numbers": """
        io_readers a_reused_fd
        io_readers what_cannot_be_watched
        io_transports a_socket_closed_by_its_user
    """,
    "a fine clock of CPU time": """
        collection objects_do_not_pile_up
        running stats_follow
    """,
    "the back ends of files": """
        files* *io_uring]
        files the_metrics_name_the_back_end
    """,
    "uvloop": """
        process a_program_that_chooses_another_loop
    """,
    # What Wine 8 lacks, or is not installed in it.
    "a C runtime that reads on after a file's end": """
        files lines_are_iterated_and_a_growing_file
    """,
    "a close that resets its connection": """
        io_transports write_eof_after_a_reset
    """,
    "news of a refused datagram": """
        io_datagrams bad_arguments_raise
    """,
    "a compiler, a C module for Lua, mypy, Redis or Dask": """
        interpreters
        libraries dask
        libraries redis
        package the_stubs_match
        plugin
        running a_full_state_loads_c_modules
    """,
    # Left out for time. Under Wine a process takes a second to start.
    "time, and shows only that the test itself is right": """
        executor *[*asyncio*]
        handles *[*asyncio*]
        io_* *[*asyncio*]
        loop *[*asyncio*]
        tasks *[*asyncio*]
    """,
    "time": """
        docs each_program_prints
        package the_manuals_examples
        pytest_plugin the_mark_wins
        stress
        threads_manual
    """,
}

_ENTRIES = [
    (*line.strip().partition(" ")[::2], need)
    for need, lines in GAPS.items()
    for line in lines.strip().splitlines()
]

# They are not even imported.
WHOLE_FILES = [f"*/test_{file}.py" for file, start, _ in _ENTRIES if not start]


def need_of(file_name, test_name):
    """What keeps the test from running, or None."""
    for file, start, need in _ENTRIES:
        pattern = f"test_{start}*".replace("[", "[[]")
        if fnmatchcase(file_name, f"test_{file}.py") and fnmatchcase(test_name, pattern):
            return need
    return None
