"""Unchanged third-party libraries on a Wakeful loop, over loopback."""

import asyncio
import contextlib
import operator
import socket
import subprocess
import sys
import threading

import aiohttp
import anyio
import httpx
import pytest
import redis.asyncio
import websockets.asyncio.client
import websockets.asyncio.server
from aiohttp import web
from io_support import BULK, HOST, certificate, client_context, port_of, server_context

import wakeful

both_schemes = pytest.mark.parametrize("secure", ["", "s"], ids=["plain", "tls"])


@both_schemes
def test_aiohttp_serves_its_own_client(loop, secure, tmp_path):
    (tmp_path / "file").write_bytes(BULK)

    async def echo(request):
        return web.Response(body=await request.read())

    async def never(_request):
        await asyncio.Event().wait()

    async def shout(request):
        websocket = web.WebSocketResponse()
        await websocket.prepare(request)
        async for message in websocket:
            await websocket.send_str(message.data.upper())
        return websocket

    async def check(session):
        async def post(body):
            async with session.post("/echo", data=body) as response:
                return await response.read()

        bodies = [BULK[: number**3] for number in range(40)]
        assert await asyncio.gather(*map(post, bodies)) == bodies
        async with session.get("/static/file") as response:
            assert await response.read() == BULK
        with pytest.raises(TimeoutError):
            await session.get("/never", timeout=aiohttp.ClientTimeout(total=0.02))
        async with session.ws_connect("/shout") as websocket:
            await websocket.send_str("hello")
            assert await websocket.receive_str() == "HELLO"

    async def main():
        app = web.Application()
        app.add_routes([web.post("/echo", echo), web.get("/never", never)])
        app.add_routes([web.get("/shout", shout), web.static("/static", tmp_path)])
        runner = web.AppRunner(app, handler_cancellation=True)
        await runner.setup()
        try:
            await web.TCPSite(
                runner, HOST, 0, ssl_context=server_context() if secure else None
            ).start()
            url = f"http{secure}://{HOST}:{runner.addresses[0][1]}"
            connector = aiohttp.TCPConnector(ssl=client_context(), limit=8)
            async with aiohttp.ClientSession(url, connector=connector) as session:
                await check(session)
        finally:
            await runner.cleanup()

    loop.run_until_complete(main())


ASGI_APP = """
import asyncio

async def app(scope, receive, send):
    loop = type(asyncio.get_running_loop()).__module__.encode()
    await send({"type": "http.response.start", "status": 200, "headers": [(b"loop", loop)]})
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message["body"], message["more_body"]
    await send({"type": "http.response.body", "body": body})
"""


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@both_schemes
def test_uvicorn_serves_httpx_and_stops_on_a_signal(loop, secure, tmp_path):
    (tmp_path / "echo.py").write_text(ASGI_APP)
    command = [sys.executable, "-m", "uvicorn", "echo:app", f"--app-dir={tmp_path}"]
    command += ["--loop", "wakeful:new_event_loop", "--lifespan=off", "--no-access-log"]
    if secure:
        certificate().private_key_and_cert_chain_pem.write_to_path(tmp_path / "key.pem")
        command += [f"--ssl-certfile={tmp_path / 'key.pem'}"]

    async def main(url):
        async with httpx.AsyncClient(
            verify=client_context(), trust_env=False, timeout=60
        ) as client:
            for bodies in [b"small"] * 10, [BULK, b"", b"small"]:
                replies = await asyncio.gather(*(client.post(url, content=body) for body in bodies))
                assert [reply.content for reply in replies] == bodies
            assert replies[0].headers["loop"].startswith("wakeful")

    with socket.create_server((HOST, 0)) as listener:
        command += [f"--fd={listener.fileno()}"]
        with running(command, pass_fds=[listener.fileno()], stderr=subprocess.PIPE) as server:
            loop.run_until_complete(main(f"http{secure}://{HOST}:{listener.getsockname()[1]}"))
            server.terminate()
            log = server.communicate(timeout=60)[1].decode()
    assert "Finished server process" in log
    assert "ERROR" not in log


@both_schemes
def test_websockets_echo_ping_and_close(loop, secure):
    async def echo(connection):
        async for message in connection:
            await connection.send(message)

    async def main():
        theirs, ours = (server_context(), client_context()) if secure else (None, None)
        async with websockets.asyncio.server.serve(echo, HOST, 0, ssl=theirs) as server:
            url = f"ws{secure}://{HOST}:{port_of(server)}"
            async with websockets.asyncio.client.connect(url, ssl=ours, proxy=None) as client:
                for message in "text", BULK[:500000]:
                    await client.send(message)
                    assert await client.recv() == message
                await (await client.ping())
            assert client.close_code == 1000

    loop.run_until_complete(main())


def run_anyio(main):
    anyio.run(main, backend_options={"loop_factory": wakeful.new_event_loop})


def test_anyio_task_groups_and_cancel_scopes():
    events = []

    async def child(task_status):
        task_status.started("started")
        try:
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.sleep(0.001)
                events.append("cleaned")

    async def fail():
        raise LookupError

    async def main():
        with anyio.move_on_after(0.001) as scope:
            await anyio.sleep_forever()
        assert scope.cancelled_caught
        with pytest.raises(ExceptionGroup) as caught:
            async with anyio.create_task_group() as group:
                events.append(await group.start(child))
                await anyio.wait_all_tasks_blocked()
                group.start_soon(fail)
        assert caught.group_contains(LookupError)

    run_anyio(main)
    assert events == ["started", "cleaned"]


def test_anyio_threads_call_back_into_the_loop():
    def work():
        anyio.from_thread.run(anyio.sleep, 0)
        return threading.get_ident(), anyio.from_thread.run_sync(threading.get_ident)

    async def main():
        worker, home = await anyio.to_thread.run_sync(work)
        assert worker != home == threading.get_ident()

    run_anyio(main)


def test_anyio_sockets_and_processes():
    async def pipe_through_cat(stream):
        async with stream:
            data = b"".join([chunk async for chunk in stream])
            await stream.send((await anyio.run_process(["cat"], input=data)).stdout)

    async def main():
        listener = await anyio.create_tcp_listener(local_host=HOST)
        async with listener, anyio.create_task_group() as group:
            group.start_soon(listener.serve, pipe_through_cat)
            port = listener.extra(anyio.abc.SocketAttribute.local_port)
            async with await anyio.connect_tcp(HOST, port) as stream:
                await stream.send(BULK)
                await stream.send_eof()
                assert b"".join([chunk async for chunk in stream]) == BULK
            group.cancel_scope.cancel()

    run_anyio(main)


@pytest.fixture
def redis_port(tmp_path):
    with socket.socket() as reservation:
        # Bound but not listening, this keeps the port from others and still lets Redis have it.
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind((HOST, 0))
        port = reservation.getsockname()[1]
        command = ["redis-server", "--bind", HOST, "--port", str(port), "--save", ""]
        with running(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
            assert any("Ready to accept" in line for line in server.stdout)
            yield port


def test_redis_commands_pipelines_and_subscriptions(loop, redis_port):
    async def main():
        async with redis.asyncio.Redis(host=HOST, port=redis_port, socket_timeout=60) as client:
            await client.set("bulk", BULK)
            assert await client.get("bulk") == BULK
            counts = await asyncio.gather(*(client.incr("count") for _ in range(20)))
            assert sorted(counts) == list(range(1, 21))

            async with client.pipeline() as pipeline:
                for number in range(500):
                    pipeline.rpush("list", number)
                assert await pipeline.execute() == list(range(1, 501))

            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.blpop("empty"), 0.02)

            async with client.pubsub() as subscription:
                await subscription.subscribe("news")
                assert (await subscription.get_message(timeout=None))["type"] == "subscribe"
                await client.publish("news", "hello")
                assert (await subscription.get_message(timeout=None))["data"] == b"hello"

    loop.run_until_complete(main())


def test_dask_computes_on_a_scheduler_with_workers(loop, tmp_path):
    import dask
    from distributed import Client, Scheduler, Worker

    on_loopback = {"host": HOST, "dashboard": False, "dashboard_address": f"{HOST}:0"}

    async def main():
        async with (
            Scheduler(port=0, **on_loopback) as scheduler,
            Worker(scheduler.address, nthreads=1, **on_loopback) as first,
            Worker(scheduler.address, nthreads=1, **on_loopback) as second,
            Client(scheduler.address, asynchronous=True) as client,
        ):
            squares = client.map(operator.mul, range(30), range(30))
            assert await client.submit(sum, squares) == 8555
            data = client.submit(operator.mul, b"data", 500000, workers=[first.address])
            assert await client.submit(len, data, workers=[second.address]) == 2000000
            with pytest.raises(ZeroDivisionError):
                await client.submit(operator.truediv, 1, 0)

    with dask.config.set(temporary_directory=str(tmp_path)):
        loop.run_until_complete(main())
