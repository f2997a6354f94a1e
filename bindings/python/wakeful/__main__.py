"""`python -m wakeful`: runs an unchanged asyncio program on the Wakeful loop."""

import argparse
import asyncio
import runpy
import sys
import warnings
from pathlib import Path

from wakeful import new_event_loop


def make_default() -> None:
    """Has asyncio make Wakeful loops wherever a program does not name a factory."""
    with warnings.catch_warnings():
        # Policies are deprecated from 3.14, but nothing else reaches a plain asyncio.run().
        warnings.simplefilter("ignore", DeprecationWarning)
        policy = asyncio.DefaultEventLoopPolicy()
        policy.new_event_loop = new_event_loop  # type: ignore[method-assign]
        asyncio.set_event_loop_policy(policy)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m wakeful",
        usage="%(prog)s [-h] [-m] program [argument ...]",
        description="Run an unchanged asyncio program on the Wakeful loop.",
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    parser.add_argument("program", nargs=argparse.REMAINDER, help="a script, and its arguments")
    options = parser.parse_args()
    if not options.program:
        parser.error("name the script to run")

    make_default()
    sys.argv[:] = options.program
    program = options.program[0]
    if options.is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not Path(program).exists():
        parser.error(f"there is no file {program!r}")
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(program).resolve().parent)
    runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
