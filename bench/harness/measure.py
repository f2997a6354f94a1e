"""Takes one sample of one program, in a fresh process. All traffic stays on loopback."""

import contextlib
import http.client
import os
import re
import resource
import select
import socket
import ssl
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import IO

from .platforms import BUILD, CannotRun, Program, build_native, output
from .workloads import Method, Workload

# A cost for each suffix of the workload's name: "" and, for HTTP, "-p99".
Sample = dict[str, float]
Command = list[str | Path]

PATIENCE = 120
STARTS = 10
NANOSECONDS = {"us": 1e3, "ms": 1e6, "s": 1e9}

# A server and its client get a processor each, where there are two.
PROCESSORS = sorted(os.sched_getaffinity(0))
ON_SERVER_CPU: Command = ["taskset", "--cpu-list", str(PROCESSORS[0])]
ON_CLIENT_CPU: Command = ["taskset", "--cpu-list", str(PROCESSORS[-1])]


def last_line(text: str, otherwise: str) -> str:
    return text.strip().rpartition("\n")[2] or otherwise


def run(command: Command, environment: dict[str, str] | None = None) -> str:
    try:
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=PATIENCE, check=False
        )
    except subprocess.TimeoutExpired:
        raise CannotRun(f"it did not end in {PATIENCE} s") from None
    if result.returncode:
        raise CannotRun(last_line(result.stderr, f"exit status {result.returncode}"))
    return result.stdout


def read_port(pipe: IO[bytes] | None) -> int:
    line = pipe.readline() if pipe and select.select([pipe], [], [], PATIENCE)[0] else b""
    if not line.strip().isdigit():
        raise CannotRun("the server did not start")
    return int(line)


@contextlib.contextmanager
def serving(command: Command, environment: dict[str, str]) -> Iterator[tuple[int, int]]:
    """Gives the server's port and process id. If the client fails, the server may know why."""
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            ON_SERVER_CPU + command, env=environment, stdout=subprocess.PIPE, stderr=errors
        ) as server,
    ):
        try:
            yield read_port(server.stdout), server.pid
        except (CannotRun, OSError, http.client.HTTPException) as error:
            errors.seek(0)
            raise CannotRun(last_line(errors.read(), str(error))) from error
        finally:
            server.kill()


@cache
def certificate() -> Path:
    path = BUILD / "certificate.pem"
    path.parent.mkdir(parents=True, exist_ok=True)
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", str(path)]
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    output("openssl", "req", "-x509", *key, *names, "-out", path)
    return path


def check_greeting(port: int, secure: bool) -> None:
    """Also warms the server up."""
    link = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    if secure:
        context = ssl.create_default_context(cafile=certificate())
        link = http.client.HTTPSConnection("127.0.0.1", port, timeout=10, context=context)
    with contextlib.closing(link):
        for _ in range(50):
            link.request("GET", "/")
            if link.getresponse().read() != b"Hello, world":
                raise CannotRun("the server gave a wrong reply")


def under_wrk(command: Command, environment: dict[str, str], workload: Workload) -> Sample:
    secure = workload.is_tls
    with serving(command, environment) as (port, _):
        check_greeting(port, secure)
        url = f"{'https' if secure else 'http'}://127.0.0.1:{port}/"
        report = run([*ON_CLIENT_CPU, "wrk", "-t1", f"-c{workload.width}", "-d1", "--latency", url])
    if errors := re.search(r"(Socket errors|Non-2xx).*", report):
        raise CannotRun(f"wrk saw {errors[0]}")
    rate = re.search(r"Requests/sec:\s*([1-9][\d.]*)", report)
    p99 = re.search(r"99%\s+([\d.]+)(\w+)", report)
    if not (rate and p99):
        raise CannotRun("wrk got no replies")
    return {"": 1e9 / float(rate[1]), "-p99": float(p99[1]) * NANOSECONDS[p99[2]]}


def under_client(
    command: Command, environment: dict[str, str], workload: Workload, count: int
) -> Sample:
    client = build_native("bench_client") / "bench/c/bench_client"
    with serving(command, environment) as (port, pid):
        arguments = map(str, (port, pid, count, workload.width, workload.message_size))
        cpu_time, p99 = run([*ON_CLIENT_CPU, client, *arguments]).split()
    return {"": float(p99 if workload.method is Method.LATENCY else cpu_time)}


def beside_redis(program: Program, environment: dict[str, str], *arguments: int) -> Sample:
    # While the port is held, only a socket that asks for it by number can have it too.
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = str(holder.getsockname()[1])
        redis = [
            *ON_CLIENT_CPU,
            "redis-server",
            "--bind",
            "127.0.0.1",
            "--port",
            port,
            "--save",
            "",
        ]
        with subprocess.Popen(redis, cwd=BUILD, stdout=subprocess.PIPE, text=True) as server:
            try:
                if not any("Ready to accept" in line for line in server.stdout or ()):
                    raise CannotRun("Redis did not start")
                command = [*ON_SERVER_CPU, *program.command, port, *map(str, arguments)]
                return {"": float(run(command, environment))}
            finally:
                server.kill()


def among_files(command: Command, environment: dict[str, str], width: int, pages: int) -> Sample:
    """The files go under the build directory, since the system's temporary one may be in memory."""
    BUILD.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        for index in range(width):
            with Path(directory, str(index)).open("wb", buffering=0) as file:
                file.write((b"x" * 4095 + b"\n") * pages)
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return {"": float(run(command, environment | {"BENCH_DIRECTORY": directory}))}


def children_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


def sample(program: Program, workload: Workload, count: int) -> Sample:
    command: Command = [*program.command, str(count), str(workload.width)]
    environment = os.environ | dict(program.environment)
    environment["BENCH_MESSAGE_SIZE"] = str(workload.message_size)
    if workload.is_tls:
        environment["BENCH_CERTIFICATE"] = str(certificate())
    match workload.method:
        case Method.SELF:
            return {"": float(run(command, environment))}
        case Method.ECHO | Method.LATENCY:
            return under_client(command, environment, workload, count)
        case Method.HTTP:
            return under_wrk(command, environment, workload)
        case Method.REDIS:
            return beside_redis(program, environment, count, workload.width)
        case Method.FILES:
            pages = count // workload.width if workload.width > 1 else 1
            return among_files(command, environment, workload.width, pages)
        case Method.STARTUP:
            before = children_cpu_time()
            for _ in range(STARTS):
                run(command, environment)
            return {"": (children_cpu_time() - before) / STARTS}
