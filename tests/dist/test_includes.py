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
    for path, text in (SOUND | {name: f"#include {header}"}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    command = [sys.executable, TOOL, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == bool(complaint)
    assert complaint is None or complaint in result.stderr
