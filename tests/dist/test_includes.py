"""tools/includes.py finds each kind of fault."""

import subprocess
import sys
from pathlib import Path

import pytest

TOOL = Path(__file__).parents[2] / "tools/includes.py"
SOUND = {
    "csrc/include/wakeful/base.h": "#include <stdint.h>",
    "csrc/base/list.h": "#include <wakeful/base.h>",
    "csrc/task/task.h": '#include "base/list.h"',
    "bindings/own.h": "#include <wakeful/base.h>",
}


@pytest.mark.parametrize(
    ("name", "header", "complaint"),
    [
        ("csrc/io/stream.c", '"task/task.h"', None),
        ("csrc/base/list.c", '"task/task.h"', "base is below task"),
        ("csrc/base/list.c", '"../task/task.h"', "base is below task"),
        ("csrc/include/wakeful/new.h", '"base/list.h"', "include is below base"),
        ("csrc/io/stream.c", '"../../bindings/own.h"', "outside csrc"),
        ("csrc/new/new.c", '"base/list.h"', "does not list"),
        ("csrc/base/list.h", '"task/task.h"', "include each other"),
        ("bindings/lua/task.c", "<task/task.h>", "not public"),
        ("examples/echo.c", '"../csrc/base/list.h"', "not public"),
        ("bench/c/spawn.c", '"base/list.h"', "not public"),
    ],
)
def test_only_a_wrong_include_is_refused(tmp_path, name, header, complaint):
    check(tmp_path, {name: f"#include {header}"}, complaint)


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("csrc/io/tls/a.c", "int a(void) { return wk_connect(); }", None),
        ("csrc/io/stream/a.c", "int a(void) { return wk_connect(); }", "io/stream is below io/net"),
        ("csrc/io/stream/a.c", "/* see wk_connect */", None),
        ("bindings/lua/native/io/a.c", "int a(void) { return wkl_table[0]; }", None),
        ("bindings/lua/native/task/a.c", "int a(void) { return wkl_table[0]; }", "below api"),
        ("bindings/lua/native/base/a.c", '#include "api/table.h"', "base is below api"),
        ("bindings/python/native/new/a.c", '#include "cpython/gil.h"', "does not list"),
        ("csrc/sys/posix/a.c", "#ifdef __APPLE__", None),
        ("csrc/io/a.c", "#if defined(__APPLE__)", "belongs in csrc/sys"),
    ],
)
def test_calls_the_bindings_and_system_tests_are_checked_too(tmp_path, name, text, complaint):
    more = {
        "csrc/io/net/connect.c": "int wk_connect(void) {\n}",
        "bindings/lua/native/api/table.c": "const int wkl_table[] = {1};",
        "bindings/lua/native/api/table.h": "",
        "bindings/python/native/cpython/gil.h": "",
    }
    check(tmp_path, more | {name: text}, complaint)


def check(tmp_path, files, complaint):
    for path, text in (SOUND | files).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    command = [sys.executable, TOOL, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == bool(complaint)
    assert complaint is None or complaint in result.stderr
