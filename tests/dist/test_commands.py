"""Runs the manual's shell blocks as they are written, in a copy of the work tree."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import manual
import pytest

# A user's shell is not inside make, and has no paths to another Wakeful.
NOT_INHERITED = ("MAKE", "MFLAGS", "ARGS", "LUA_", "PYTHONPATH")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=manual.PROJECT, text=True).split("\0"):
        if (manual.PROJECT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(manual.PROJECT / name, folder / name)
    for language, name in (("c", "main.c"), ("lua", "main.lua")):
        (program,) = manual.blocks("README.md", language)
        (folder / name).write_text(program)
    return folder


@pytest.fixture(scope="module")
def shell(clone):
    """Runs blocks one after another in one shell, and gives what they print."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(NOT_INHERITED)}
    inherited["PATH"] = f"{Path(sys.executable).parent}:{inherited['PATH']}"
    inherited["CMAKE_BUILD_TYPE"] = "None"  # as in run.sh

    def shell(*blocks, **environment):
        command = ["bash", "-ec", "\n".join(blocks)]
        options = {"stdout": subprocess.PIPE, "text": True, "timeout": 900}
        result = subprocess.run(command, cwd=clone, env=inherited | environment, **options)
        assert result.returncode == 0, result.stdout
        return result.stdout

    return shell


@pytest.fixture(scope="module")
def demo(shell):
    """What the README's first command prints. It leaves a .venv with Wakeful in it."""
    (block,) = manual.blocks("README.md", "sh")
    return shell(block.splitlines()[0])


@pytest.fixture(scope="module")
def installed(shell, tmp_path_factory):
    """The shell of a user who has installed Wakeful with CMake."""
    install, exports = manual.blocks("docs/building.md", "sh")
    home = tmp_path_factory.mktemp("home")
    shell(install, HOME=home)
    return lambda *blocks: shell(exports, *blocks, HOME=home)


def test_the_readmes_first_command_runs_the_demo(demo):
    assert "1000 of 1000 replies correct" in demo


def test_the_readmes_other_commands_are_jobs_of_ci():
    (block,) = manual.blocks("README.md", "sh")
    runs = re.findall(r"^ *run (.*) \|\|", (manual.PROJECT / ".ci/run").read_text(), re.MULTILINE)
    assert set(block.splitlines()[1:]) <= {f"make {job}" for job in " ".join(runs).split()}


def test_c_and_lua_find_a_cmake_install_in_the_home_folder(installed):
    page = (manual.PROJECT / "docs/building.md").read_text()
    (compile_main,) = re.findall(r"`(cc main\.c .*?)`", page)
    assert installed(compile_main, "./a.out") == "ETIMEOUT\n"
    assert installed("lua5.4 main.lua") == "cleaned up\ntimeout\n"


def test_lua_finds_a_rock_in_the_home_folder(shell, tmp_path):
    (block,) = manual.blocks("docs/lua.md", "sh")
    output = shell(block, "lua5.4 main.lua", HOME=tmp_path)
    assert output.endswith("\ncleaned up\ntimeout\n")
    assert (tmp_path / ".luarocks/lib/lua/5.4/wakeful.so").exists()


@pytest.mark.usefixtures("demo")
def test_the_plugin_builds_and_runs_in_both_languages(installed):
    (block,) = manual.blocks("docs/interop.md", "sh")
    assert installed(". .venv/bin/activate", block).splitlines()[-5:] == [
        "Python: 168",
        "Lua in Python: 168",
        "stopped by a timeout",
        "Lua: 168",
        "stopped by a timeout",
    ]


def test_the_python_tests_run_on_a_cmake_build(shell):
    (block,) = manual.blocks("CONTRIBUTING.md", "sh")
    assert re.search(r"\b\d+ passed", shell(block).splitlines()[-1])
