"""Builds the extension modules and libwakeful with CMake."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithCMake(build_ext):
    def run(self) -> None:
        source = Path(__file__).resolve().parent
        build = Path(os.environ.get("WAKEFUL_BUILD_DIR", self.build_temp)).resolve()
        package = Path(self.get_ext_fullpath("wakeful._native")).resolve().parent
        # The cache would name the temporary environment of an earlier build.
        (build / "CMakeCache.txt").unlink(missing_ok=True)
        options = [
            "-DCMAKE_BUILD_TYPE=Release",
            "-DWAKEFUL_TESTS=OFF",
            "-DWAKEFUL_EXAMPLES=OFF",
            f"-DPython_EXECUTABLE={sys.executable}",
        ]
        # On macOS, setuptools takes the wheel's tag from these too.
        if architectures := re.findall(r"-arch +(\S+)", os.environ.get("ARCHFLAGS", "")):
            options.append(f"-DCMAKE_OSX_ARCHITECTURES={';'.join(architectures)}")
        options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
        commands: list[list[str | Path]] = [
            ["-S", source, "-B", build, *options],
            ["--build", build, "--target", "python_package", "--parallel", jobs],
            ["--install", build, "--component", "python", "--prefix", package.parent],
        ]
        for arguments in commands:
            subprocess.run(["cmake", *arguments], check=True)


setup(ext_modules=[Extension("wakeful._native", [])], cmdclass={"build_ext": BuildWithCMake})
