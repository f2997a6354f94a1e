"""Subprocesses of a program that ignores SIGCHLD, or reaps them itself."""

import platform
import re
import sys

import pytest
from io_support import run_script

import wakeful

RELEASE = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
CODE = "3" if sys.platform == "linux" and RELEASE >= (6, 15) else "None"

# The child has been reaped by the time that Popen returns.
SLOW_POPEN = """
        import contextlib, subprocess

        class Slow(subprocess.Popen):
            def __init__(self, *args, **options):
                super().__init__(*args, **options)
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(self.pid, 0)

        subprocess.Popen = Slow
"""


def test_the_exit_code_is_the_childs_where_the_kernel_recalls_it():
    source = """
        async def main():
            script = "read line; echo $line; exit 3"
            child = await asyncio.create_subprocess_exec("sh", "-c", script, stdin=-1, stdout=-1)
            output, _ = await child.communicate(b"heard\\n")
            print(output.decode(), child.returncode)

        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        run(main())
    """
    assert run_script(source, wakeful.new_event_loop) == ["heard", CODE]


@pytest.mark.parametrize("handler", ["signal.SIG_IGN", "lambda *_: None"])
def test_a_child_that_ends_before_it_is_watched_keeps_its_output_and_its_code(handler):
    source = f"""
        async def main():
            child = await asyncio.create_subprocess_shell(
                "echo early; exit 3", stdout=-1, preexec_fn=lambda: os.write(1, b"first ")
            )
            print((await child.communicate())[0].decode(), child.returncode)

        signal.signal(signal.SIGCHLD, {handler})
        run(main())
    """
    assert run_script(SLOW_POPEN + source, wakeful.new_event_loop) == ["first", "early", CODE]


def test_a_code_that_is_lost_is_not_made_up():
    source = """
        import logging
        logging.basicConfig(stream=sys.stdout, format="%(levelname)s")

        async def main():
            child = await asyncio.create_subprocess_shell("echo early; exit 3", stdout=-1)
            print((await child.communicate())[0].decode(), await child.wait(), child.returncode)

        run(main())
    """
    output = run_script(SLOW_POPEN + source, wakeful.new_event_loop)
    assert output == ["WARNING", "early", "None", "None"]
