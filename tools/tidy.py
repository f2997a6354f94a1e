"""Usage: tidy.py BUILD_DIRECTORY FILE...

Runs clang-tidy once on each C or C++ file. By itself it would check a file again for each target
that compiles it, and guess the flags of one that the build leaves out, such as a plugin.
"""

import json
import os
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def outsider_flags() -> list[str]:
    """Those of a user's program, which sees the public headers of every language."""
    includes = [ROOT / "csrc/include", *ROOT.glob("bindings/*/include")]
    lua = subprocess.check_output(["pkg-config", "--cflags", "lua5.4"], text=True)
    python = ["-isystem", sysconfig.get_path("include")]
    return ["-Wall", "-Wextra", *(f"-I{path}" for path in includes), *shlex.split(lua), *python]


def main() -> None:
    build, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    database = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): shlex.split(entry["command"]) for entry in reversed(database)}
    otherwise = outsider_flags()

    def check(file: Path) -> subprocess.CompletedProcess[str]:
        # CMake's command is the compiler, the flags, and then: -o OBJECT -c FILE
        flags = commands[file][1:-4] if file in commands else otherwise
        if file.suffix == ".cpp":
            flags = [*flags, "-std=c++20"]
        command = ["clang-tidy", "--quiet", str(file), "--", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = [result for result in pool.map(check, files) if result.returncode]
    for failure in failures:
        print(failure.stdout or failure.stderr, end="")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
