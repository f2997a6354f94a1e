"""examples/service, run as its users run it."""

import contextlib
import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/service"


def run(program, *arguments):
    command = [sys.executable, EXAMPLE / program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=100)


@contextlib.contextmanager
def serving(log, program, *arguments):
    """Gives a function that asks the service. Stops it with Ctrl-C while a client is connected."""
    command = [sys.executable, EXAMPLE / program, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            port = int(re.search(rb"127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
            with socket.create_connection(("127.0.0.1", port)) as client:
                with client.makefile("rb") as replies:

                    def ask(request):
                        client.sendall(request)
                        return replies.readline()

                    def reload():
                        process.send_signal(signal.SIGHUP)
                        return process.stdout.readline().decode()

                    ask.reload = reload
                    yield ask
                    process.send_signal(signal.SIGINT)
                    log.append(process.communicate(timeout=60)[1].decode())
            assert process.returncode == 130
        finally:
            process.kill()


def test_the_demo_checks_every_reply():
    result = run("demo.py", "--timeout", "60")
    assert (result.returncode, result.stderr) == (0, "")
    assert "200 concurrent clients: 1000 of 1000 replies correct" in result.stdout
    assert "; 0 cursors left open" in result.stdout
    mistakes = dict(re.findall(r"^    (\w+) +->  (.*)", result.stdout, re.M))
    assert mistakes["loop"] == "timed out"
    assert re.search("timed out|busy", mistakes["pattern"])
    assert "memory_limit" in mistakes["memory"]
    assert "max_tasks" in mistakes["tasks"]


def test_the_service_answers_good_and_bad_requests():
    log = []
    with serving(log, "service.py") as ask:
        order = {"item": "tea", "count": 2, "to": {"email": None, "lines": [1, None]}}
        assert json.loads(ask(json.dumps(order).encode() + b"\r\n")) == order | {"total": 620}
        assert ask(b'{"budget": 300}\n') == b'{"affordable": ["apple", "bread"]}\n'
        assert ask(b'{"budget": 0}\n') == b'{"affordable": []}\n'
        assert ask(b'{"item": "gold", "count": 2}\n') == b'{"error": "no such item: gold"}\n'
        assert b"not valid JSON" in ask(b"{\xff\n")
        assert b"expected an item" in ask(b"\xff\n")
        assert b"a request is at most" in ask(b"x" * (65 << 10) + b"\n")
    assert log == [""]


def test_a_users_script_that_fails_or_spins_costs_one_request(tmp_path):
    script = tmp_path / "mine.lua"
    script.write_text("return function(line) return assert(load(line))() end")
    log = []
    with serving(log, "service.py", script, "--timeout", "2") as ask:
        assert b"oops" in ask(b"error('oops')\n")
        assert ask(b"return print\n") == b'{"error": "the script failed"}\n'
        assert ask(b"while true do end\n") == b'{"error": "timed out"}\n'
        assert ask(b"return 'tea is ' .. require('service').price_of('tea')\n") == b"tea is 310\n"
    assert "oops" in log[0]


def test_a_reload_takes_the_new_script_unless_that_is_broken(tmp_path):
    script = tmp_path / "mine.lua"
    script.write_text("return string.upper")
    with serving([], "service.py", script) as ask:
        script.write_text("return string.reverse")
        assert ask.reload().startswith("Reloaded")
        assert ask(b"abc\n") == b"cba\n"
        script.write_text("return +")
        assert re.match("Kept the old .*unexpected symbol", ask.reload())
        assert ask(b"abc\n") == b"cba\n"


def test_the_demo_serves_a_users_script(tmp_path):
    script = tmp_path / "mine.lua"
    script.write_text("return string.upper")
    with serving([], "demo.py", script) as ask:
        assert ask(b"quiet\n") == b"QUIET\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "cannot read .*mine.lua: No such file"),
        ("return +", "mine.lua:1: unexpected symbol"),
        ("error('no licence')", "mine.lua:1: no licence"),
        ("require('service').price_of()", "missing 1 required"),
        ("return 7", "must end with: return function"),
    ],
)
def test_a_bad_script_is_one_line_of_error(tmp_path, source, message):
    script = tmp_path / "mine.lua"
    if source is not None:
        script.write_text(source)
    result = run("service.py", script)
    assert result.returncode == 1
    assert re.fullmatch(f"error: .*{message}.*\n", result.stderr)


def test_a_bad_port_is_a_clear_error():
    assert "0 to 65535" in run("service.py", "--port", "70000").stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("demo.py", "--port", str(taken.getsockname()[1]))
    assert re.fullmatch("error: cannot listen on port .*in use\n", result.stderr)
