"""`python -m wakeful`: runs an unchanged asyncio program on the Wakeful loop."""

import argparse
import builtins
import pkgutil
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from wakeful import _launcher
from wakeful._cpython import main_module_runner

run_module_as_main = main_module_runner()


def run_path(path: Path, module: ModuleType) -> None:
    """Runs a script, a folder or a zip file as the interpreter does."""
    if not sys.flags.safe_path:
        del sys.path[0]
    if pkgutil.get_importer(str(path)) is not None:
        sys.path.insert(0, str(path))
        run_module_as_main("__main__", alter_argv=False)
        return
    if not sys.flags.safe_path:
        sys.path.insert(0, str(path.resolve().parent))
    loader = SourceFileLoader("__main__", str(path))
    vars(module).update(__file__=loader.path, __loader__=loader)
    exec(loader.source_to_code(path.read_bytes(), loader.path), vars(module))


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

    sys.argv[:] = options.program
    program = options.program[0]
    if not options.is_module and not Path(program).exists():
        parser.error(f"there is no file {program!r}")
    # runpy's public functions would put this module back when the program's last line has run,
    # while its threads and exit handlers may still pickle what it has defined.
    sys.modules["__main__"] = module = ModuleType("__main__")
    vars(module).update(__builtins__=builtins)
    _launcher.set_up()
    if options.is_module:
        run_module_as_main(program)
    else:
        run_path(Path(program).absolute(), module)


if __name__ == "__main__":
    main()
