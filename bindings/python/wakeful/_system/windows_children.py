"""Children on Windows. A Popen has a handle, which keeps the child's id and its exit code."""

import os
import subprocess
import sys
from typing import Any

assert sys.platform == "win32"

import msvcrt  # noqa: E402
from asyncio import windows_utils  # noqa: E402

from wakeful._system.windows_pipes import PIPE_SIZE  # noqa: E402

# What cmd.exe acts on even in an argument that is quoted for the C runtime.
_NOT_TEXT_TO_CMD = frozenset('"%!^&|<>()\r\n')


class Child:
    """With the methods of the native Child. Signals and codes are Popen's, as in asyncio."""

    def __init__(self, is_introduced: bool) -> None:
        self.popen: Any = None

    def introduce(self) -> None:
        pass

    def fileno(self) -> int:
        return int(self.popen._handle)

    def reap(self) -> int | None:
        code: int | None = self.popen.poll()
        return code

    def kill(self, signal: int) -> None:
        if self.popen is not None:
            subprocess.Popen.send_signal(self.popen, signal)

    def close(self) -> None:
        self.popen = None


def adopt(child: Child, popen: "subprocess.Popen[bytes]") -> None:
    child.popen = popen


def _check_batch_file(args: Any, executable: Any) -> None:
    """Windows runs a batch file through cmd.exe, even with no shell."""
    if not os.fsdecode(executable or args[0]).rstrip(". ").lower().endswith((".bat", ".cmd")):
        return
    for argument in map(os.fsdecode, args[1:]):
        if not _NOT_TEXT_TO_CMD.isdisjoint(argument):
            raise ValueError(
                f"cmd.exe would not pass {argument!r} to a batch file as text; "
                "use create_subprocess_shell, with text that you trust"
            )


def start_process(args: Any, options: dict[str, Any]) -> "subprocess.Popen[bytes]":
    if not options["shell"]:
        _check_batch_file(args, options.get("executable"))
    if options["stdin"] != subprocess.PIPE:
        return subprocess.Popen(args, **options)
    # Only an end that can also be read hears that the other has closed.
    ours, theirs = (
        msvcrt.open_osfhandle(handle, os.O_NOINHERIT)
        for handle in windows_utils.pipe(duplex=True, overlapped=(False, False), bufsize=PIPE_SIZE)
    )
    stdin = open(ours, "wb", buffering=0)  # noqa: SIM115
    try:
        popen = subprocess.Popen(args, **{**options, "stdin": theirs})
    except BaseException:
        stdin.close()
        raise
    finally:
        os.close(theirs)
    popen.stdin = stdin
    return popen
