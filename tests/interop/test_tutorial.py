"""Follows docs/python-tutorial.md as a reader does, in an empty folder."""

import re
import socket
import subprocess
import sys

import manual
import pytest

PAGE = "docs/python-tutorial.md"
TEXT = (manual.PROJECT / PAGE).read_text()
SERVERS = re.findall(r"Run `python (\S+) 7000`", TEXT)


@pytest.fixture
def folder(tmp_path):
    for source in manual.blocks(PAGE, "python"):
        (tmp_path / re.match(r"# (\w+\.py)\n", source)[1]).write_text(source)
    return tmp_path


def python(folder, arguments):
    command = [sys.executable, *arguments.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100)


@pytest.mark.parametrize("block", manual.blocks(PAGE, "console"), ids=lambda text: text.split()[2])
def test_each_step_prints_what_the_page_shows(folder, block):
    command, _, output = block.partition("\n")
    result = python(folder, command.removeprefix("$ python "))
    assert (result.returncode, result.stderr, result.stdout) == (0, "", output)


@pytest.mark.parametrize(
    ("program", "session"),
    list(zip(SERVERS, manual.blocks(PAGE, "text"), strict=True)),
    ids=SERVERS,
)
def test_each_server_answers_as_the_page_shows(folder, program, session):
    command = [sys.executable, program, "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().removeprefix("listening on "))
            with socket.create_connection(("127.0.0.1", port), timeout=100) as client:
                with client.makefile("rw") as stream:
                    seen = ""
                    for line in re.findall(r"^> (.*\n)", session, re.M):
                        print(line, end="", file=stream, flush=True)
                        seen += f"> {line}{stream.readline()}"
            assert seen == session
        finally:
            server.kill()


def test_the_last_steps_test_passes(folder):
    (arguments,) = re.findall(r"`python (-m pytest .*)`", TEXT)
    result = python(folder, arguments)
    assert (result.returncode, "1 passed" in result.stdout) == (0, True), result.stdout
