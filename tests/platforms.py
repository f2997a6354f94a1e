"""What the pytest suites do in one way on POSIX and in another on Windows."""

import asyncio
import ctypes
import os
import struct
import subprocess
import sys
import sysconfig
from pathlib import Path

import wakeful

ON_WINDOWS = sys.platform == "win32"

# The modules that have a `run` and a `new_event_loop`. On Windows asyncio's is the proactor loop.
LOOP_MODULES = {"wakeful": wakeful, "asyncio": asyncio}
if not ON_WINDOWS:
    import uvloop

    LOOP_MODULES["uvloop"] = uvloop


def open_fds():
    """On Windows, the handles of files, pipes and sockets."""
    if not ON_WINDOWS:
        return len(os.listdir("/dev/fd"))
    system_extended_handle_information, header_size = 64, 16
    table = ctypes.create_string_buffer(1 << 21)
    query = ctypes.WinDLL("ntdll").NtQuerySystemInformation
    assert query(system_extended_handle_information, table, len(table), None) == 0
    entry = struct.Struct("8xQQ16x")
    (count,) = struct.unpack_from("Q", table)
    entries = entry.iter_unpack(table[header_size : header_size + count * entry.size])
    type_of = ctypes.WinDLL("kernel32").GetFileType
    return sum(type_of(handle) != 0 for process, handle in entries if process == os.getpid())


def shared_library(source, folder):
    """Builds a C file against the package. Wine has no compiler, so there that has been done."""
    if ON_WINDOWS:
        return Path(os.environ["WAKEFUL_TEST_LIBRARIES"], f"{source.stem}.pyd")
    built = folder / f"{source.stem}.so"
    includes = ["-I", wakeful.get_include(), "-I", sysconfig.get_path("include")]
    command = ["cc", "-shared", "-fPIC", *includes, source, wakeful.get_library(), "-o", built]
    subprocess.run(command, check=True, timeout=100)
    return built
