"""What the package promises in its manual and its type stubs."""

import subprocess
import sys
import tomllib
from pathlib import Path

import manual
import pytest

import wakeful

PAGE = "docs/python.md"
EXAMPLES = list(zip(manual.blocks(PAGE, "python"), manual.blocks(PAGE, "text"), strict=True))

# What mypy makes up while it narrows a type, and the type variables and cached private functions
# that stubtest does not know. And the modules that only Windows can import.
NOT_PART_OF_THE_INTERFACE = r"""
.*<callable subtype of .*
.*\._Ts
.*\._values\._shared
wakeful\._system\.windows.*
"""


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize(("source", "output"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_print_what_it_shows(source, output):
    result = python("-c", source)
    assert (result.stdout, result.stderr) == (output, "")


def test_every_public_name_has_a_docstring():
    assert [name for name in wakeful.__all__ if not getattr(wakeful, name).__doc__] == []


def test_parts_that_a_program_does_not_use_are_not_imported():
    source = """
import sys, wakeful
wakeful.run(wakeful.sleep(0))
assert not {"wakeful._files", "wakeful._pool", "wakeful._runtime"} & set(sys.modules)
assert {*wakeful.__all__, "open"} <= set(dir(wakeful))
assert not hasattr(wakeful, "absent")
from wakeful import *
assert wakeful.open is sys.modules["wakeful._files"].open is not open
assert LocalPool is sys.modules["wakeful._pool"].LocalPool
"""
    result = python("-c", source)
    assert (result.returncode, result.stderr) == (0, "")


def test_dumps_and_metrics_import_nothing_when_they_are_first_used():
    source = """
import sys, wakeful
async def main():
    before = set(sys.modules)
    wakeful.dump(), wakeful.dump_tasks(), wakeful.metrics()
    print(set(sys.modules) - before)
wakeful.run(main())
"""
    result = python("-c", source)
    assert (result.stdout, result.stderr) == ("set()\n", "")


def test_the_version_is_the_projects():
    settings = tomllib.loads((manual.PROJECT / "pyproject.toml").read_text())
    assert wakeful.__version__ == settings["project"]["version"]


def test_the_stubs_match_the_extension(tmp_path):
    assert (Path(wakeful.__file__).parent / "py.typed").exists()
    allowlist = tmp_path / "allowlist"
    allowlist.write_text(NOT_PART_OF_THE_INTERFACE)
    options = ["--concise", "--allowlist", allowlist, "--ignore-unused-allowlist"]
    result = python("-m", "mypy.stubtest", *options, "wakeful")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
