"""The programs of docs/hangs.md print what the page shows, and a server's tasks can be dumped."""

import contextlib
import re
import signal
import socket
import subprocess
import sys

import manual

SERVICE, WATCHED, COLLECTED = manual.blocks("docs/hangs.md", "python")
DUMP, WARNING = manual.blocks("docs/hangs.md", "text")


def outline(text):
    """Without what differs from run to run, and without the frames of libraries."""
    lines = [
        line for line in text.splitlines() if not re.search(r"(asyncio|wakeful/lua)/\w+\.py", line)
    ]
    text = re.sub(r"(/[\w.-]+)+/", "", "\n".join(lines))
    return re.sub(r"[\d.]+ m?s\b|(Task-|#|fd |127.0.0.1:|process )\d+", "_", text)


def run(tmp_path, name, program):
    (tmp_path / name).write_text(program)
    command = [sys.executable, tmp_path / name]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)


@contextlib.contextmanager
def serving(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *arguments], **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def dumps_of(process):
    """Each dump ends where the next begins."""
    lines = []
    process.send_signal(signal.SIGUSR1)
    for line in process.stderr:
        if line.startswith("wakeful: tasks"):
            process.send_signal(signal.SIGUSR1)
            yield "".join(lines)
            lines.clear()
        lines.append(line)


def test_the_stuck_service_shows_the_dump_on_the_page(tmp_path):
    (tmp_path / "service.py").write_text(SERVICE)
    with serving(tmp_path / "service.py") as service, contextlib.ExitStack() as clients:
        port = int(service.stdout.readline().split()[1])
        for _ in range(200):
            clients.enter_context(socket.create_connection(("127.0.0.1", port)))
        text = next(it for it in dumps_of(service) if "199 tasks" in it and "on read" in it)
    assert outline(text) == outline(DUMP)


def test_the_watchdog_logs_the_warning_on_the_page(tmp_path):
    assert outline(WARNING) in outline(run(tmp_path, "report.py", WATCHED).stderr)


def test_the_collector_serves_both_histograms(tmp_path):
    text = run(tmp_path, "collector.py", COLLECTED).stdout
    assert "\nwakeful_tasks 1.0\n" in text
    for name in ("poll", "wake_delay"):
        assert re.search(rf'^wakeful_{name}_seconds_bucket{{le="\+Inf"}} [1-9]', text, re.M)


APP = """
import wakeful
wakeful.dump_on_signal()
async def app(scope, receive, send):
    print(flush=True)
    await receive()
"""


def test_a_request_under_uvicorn_shows_its_peer(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        options = f"app:app --fd {fd} --lifespan off --loop wakeful:new_event_loop --no-access-log"
        with (
            serving("-m", "uvicorn", *options.split(), cwd=tmp_path, pass_fds=[fd]) as server,
            socket.create_connection(listener.getsockname()) as client,
        ):
            client.sendall(b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 5\r\n\r\n")
            server.stdout.readline()
            text = next(it for it in dumps_of(server) if "app.py:6 in app" in it)
            assert f"peer 127.0.0.1:{client.getsockname()[1]})" in text
