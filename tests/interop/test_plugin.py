"""examples/plugin, built outside the tree against the installed package.

plugin_for_lua.sh does the same for a Lua with no Python around it.
"""

import shutil
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/plugin"


def test_python_and_its_lua_await_the_plugins_future(tmp_path):
    source, build = shutil.copytree(EXAMPLE, tmp_path / "plugin"), tmp_path / "build"
    python = f"-DPython_EXECUTABLE={sys.executable}"
    subprocess.run(["cmake", "-S", source, "-B", build, python], check=True)
    subprocess.run(["cmake", "--build", build, "--target", "for_python"], check=True)
    program = shutil.copy(source / "use.py", build / "python")
    result = subprocess.run([sys.executable, program], capture_output=True, text=True, timeout=60)
    assert result.stderr == ""
    assert result.stdout == "Python: 168\nLua in Python: 168\nstopped by a timeout\n"
