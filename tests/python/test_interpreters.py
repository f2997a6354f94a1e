"""The extension belongs to one interpreter, and any other gets an ImportError."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

USE = """
import asyncio, wakeful, wakeful.abi
try:
    import wakeful.lua
except ImportError as error:
    assert "without Lua" in str(error)
assert wakeful.run(wakeful.spawn_blocking(pow, 2, 5)) == 32
"""

REFUSED = """
for name in ("wakeful", "wakeful.lua", "wakeful.abi", "wakeful"):
    try:
        __import__(name)
    except ImportError as error:
        assert {!r} in str(error), error
    else:
        raise AssertionError(name)
"""


@pytest.fixture(scope="module")
def run_host(tmp_path_factory):
    built = tmp_path_factory.mktemp("c") / "interpreters.so"
    source, include = Path(__file__).with_name("interpreters.c"), sysconfig.get_path("include")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-I", include, source, "-o", built], check=True, timeout=100
    )
    paths = {"PYTHONHOME": sys.base_prefix, "PYTHONPATH": os.pathsep.join(sys.path)}

    def run_host(*steps):
        program = "\n".join([f"import ctypes; host = ctypes.PyDLL({str(built)!r})", *steps])
        subprocess.run(
            [sys.executable, "-c", program], env=os.environ | paths, check=True, timeout=60
        )

    return run_host


def test_a_subinterpreter_is_refused_before_and_after_the_main_one_imports(run_host):
    refused = REFUSED.format("main interpreter only").encode()
    in_subinterpreter = f"assert host.run_in_subinterpreter({refused!r}) == 0"
    run_host(in_subinterpreter, USE, in_subinterpreter, USE)


def test_a_restarted_interpreter_is_refused(run_host):
    refused = REFUSED.format("after Py_Finalize").encode()
    run_host(USE, f"host.run_after_restart({refused!r})")


def test_the_package_can_be_imported_again_in_its_interpreter(run_host):
    forget = (
        "for name in [name for name in sys.modules if 'wakeful' in name]: del sys.modules[name]"
    )
    run_host(USE, "import sys", forget, USE)
