"""Subprocesses of a program that ignores SIGCHLD."""

import os
import platform
import re
import sys

import pytest
from io_support import run_script

import wakeful

pytestmark = pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="needs a pidfd")


def test_the_exit_code_is_the_childs_where_the_kernel_recalls_it():
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    code = "3" if sys.platform == "linux" and release >= (6, 15) else "255"
    source = """
        async def main():
            script = "read line; echo $line; exit 3"
            child = await asyncio.create_subprocess_exec("sh", "-c", script, stdin=-1, stdout=-1)
            output, _ = await child.communicate(b"heard\\n")
            print(output.decode(), child.returncode)

        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        run(main())
    """
    assert run_script(source, wakeful.new_event_loop) == ["heard", code]


def test_the_output_of_a_child_that_ends_before_it_is_watched_arrives():
    source = """
        import contextlib, subprocess

        class Slow(subprocess.Popen):
            def __init__(self, *args, **options):
                super().__init__(*args, **options)
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(self.pid, 0)

        async def main():
            child = await asyncio.create_subprocess_exec("echo", "early", stdout=-1)
            print((await child.communicate())[0].decode(), child.returncode)

        subprocess.Popen = Slow
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        run(main())
    """
    assert run_script(source, wakeful.new_event_loop) == ["early", "255"]
