"""The recipes of docs/python-deploy.md, on the real programs.

Those come from pyproject.toml's `deploy` extra: either installed, or in build/deploy.
"""

import contextlib
import http.client
import importlib.machinery
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import manual
import pytest

PAGE = "docs/python-deploy.md"
PACKAGES = manual.PROJECT / "build/deploy"
SERVERS = ["uvicorn", "gunicorn", "hypercorn", "granian"]
PLUGINS = {"pytest-asyncio": "asyncio", "anyio's pytest plugin": "anyio"}

TEST = """
import asyncio, pytest, wakeful

@pytest.mark.{mark}
async def test_the_loop():
    await asyncio.sleep(0)
    assert type(asyncio.get_running_loop()) is wakeful.Loop
"""

NOTEBOOK = """
from jupyter_client import KernelManager

manager = KernelManager(kernel_name="wakeful", transport="ipc", ip="kernel")
manager.start_kernel()
try:
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(100)
    client.execute_interactive(
        "import asyncio; print(await asyncio.sleep(0.001, type(asyncio.get_running_loop())))",
        timeout=100,
    )
finally:
    manager.shutdown_kernel(now=True)
"""


def recipe(heading):
    """The language and the text of each block from this heading to the next."""
    sections = re.split(r"^##+ (.*)\n", (manual.PROJECT / PAGE).read_text(), flags=re.M)
    text = sections[sections.index(heading) + 1]
    return {language: block for language, block in manual.fences(PAGE) if block in text}


def save(block):
    """A block's first line names its file."""
    Path(block.partition("\n")[0].removeprefix("# ")).write_text(block)


@pytest.fixture
def needs(require, tmp_path, monkeypatch):
    """Gives a test a folder and a home of its own, and the programs."""
    modules = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    programs = [Path(sys.executable).parent, PACKAGES / "bin", os.environ["PATH"]]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([*modules, str(PACKAGES)]))
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, programs)))
    for name in "HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def needs(module):
        found = importlib.machinery.PathFinder.find_spec(module, [*sys.path, str(PACKAGES)])
        require(found, module, "the `deploy` extra, which `make test-hosts` installs")

    return needs


def test_each_block_belongs_to_a_recipe_that_is_run():
    headings = ["Servers", *SERVERS, *PLUGINS, "Jupyter"]
    run = [block for heading in headings for block in recipe(heading).items()]
    assert run == manual.fences(PAGE)


def ask_once_serving(server, port):
    while server.poll() is None:
        with (
            contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=100)) as link,
            contextlib.suppress(ConnectionError),
        ):
            link.request("GET", "/")
            return link.getresponse().read()
        time.sleep(0.05)
    return None


@pytest.mark.parametrize("name", SERVERS)
def test_a_servers_workers_run_on_our_loop_and_stop_when_told(needs, name):
    needs(name)
    blocks = recipe(name)
    for block in filter(None, [recipe("Servers")["python"], blocks.get("python")]):
        save(block)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = shlex.split(blocks["sh"].replace("8000", str(port)))
    with open("log", "w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    try:
        assert ask_once_serving(server, port) == b"wakeful._loop"
        server.terminate()
        assert server.wait() in (0, -signal.SIGTERM)
    finally:
        print(Path("log").read_text())
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    assert "another loop" not in Path("log").read_text()


@pytest.mark.parametrize("heading", PLUGINS)
def test_a_plugins_tests_run_on_our_loop(needs, start, heading):
    needs({"asyncio": "pytest_asyncio", "anyio": "anyio"}[PLUGINS[heading]])
    save(recipe(heading)["python"])
    Path("test_it.py").write_text(TEST.format(mark=PLUGINS[heading]))
    assert start(sys.executable, "-m", "pytest", "-q").finish()[-1].startswith("1 passed")


def test_a_notebooks_cell_awaits_on_our_loop(needs, start):
    needs("ipykernel")
    blocks = recipe("Jupyter")
    Path("wakeful").mkdir()
    Path("wakeful/kernel.json").write_text(blocks["json"])
    start(*shlex.split(blocks["sh"])).finish()
    output = start(sys.executable, "-c", NOTEBOOK).finish()
    assert "<class 'wakeful._loop.Loop'>" in output
    assert not any("another loop" in line for line in output)
