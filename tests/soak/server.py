"""The example service as the soak test runs it: short of fds, and cancelling clients at random.

It reports on standard output, one JSON object a line. SIGUSR1 cancels one more client, SIGHUP
reloads the script, and SIGUSR2 asks for a measurement once no client is left. Whatever reaches
standard error fails the test.
"""

import asyncio
import contextlib
import ctypes
import errno
import gc
import json
import os
import random
import resource
import signal
import socket
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples/service"))

import service
from catalog import open_catalog
from tenant import Limits, LoadError, Tenant

from wakeful.abi import ffi, lib

FD_LIMIT = 64
CANCELLED_SHARE = 0.15


class MallocInfo(ctypes.Structure):
    _fields_ = (
        ("before", ctypes.c_size_t * 4),
        ("hblkhd", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("uordblks", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


libc = ctypes.CDLL(None)
mallinfo = libc.mallinfo2
mallinfo.restype = MallocInfo


def bypass_block_cache():
    """Its free blocks would count as heap in use."""
    allocator = ffi.new("wk_allocator *", {"size": ffi.sizeof("wk_allocator")})
    for field, function in (("allocate", libc.malloc), ("release", libc.free)):
        address = ctypes.cast(function, ctypes.c_void_p).value
        setattr(allocator, field, ffi.cast(ffi.typeof(getattr(allocator, field)), address))
    assert lib.wk_set_allocator(allocator) == lib.WK_OK


def tell(event, value):
    print(json.dumps({"event": event, "value": value}), flush=True)


class Saboteur:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.ports = {}  # of the clients, by their task
        self.refused_accepts = 0
        self.tenant = None
        self.real_converse, service.converse = service.converse, self.converse

    async def converse(self, tenant, reader, writer):
        task = asyncio.current_task()
        self.ports[task] = (writer.get_extra_info("peername") or (None, 0))[1]
        if not writer.is_closing():  # so that a client who does not read soon holds up the writes
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        if self.random.random() < CANCELLED_SHARE:
            task.get_loop().call_later(self.random.uniform(0, 0.05), self.cancel, task)
        try:
            await self.real_converse(tenant, reader, writer)
        finally:
            # A cycle through this frame would leave the stream to the collector, and on any loop
            # asyncio may then report its reset as an exception that was never retrieved.
            del self.ports[task], task

    def cancel(self, task):
        if task in self.ports:
            tell("cancelled", self.ports[task])
            task.cancel()

    def cancel_anyone(self):
        if self.ports:
            self.cancel(self.random.choice(list(self.ports)))

    def on_exception(self, loop, context):
        if getattr(context.get("exception"), "errno", None) == errno.EMFILE:
            self.refused_accepts += 1
        else:
            loop.default_exception_handler(context)

    async def measure(self):
        while self.ports:
            await asyncio.sleep(0.05)
        await asyncio.sleep(0.1)  # for the transports of the last clients, and `cancel`'s timers
        await self.tenant.lua.run("collectgarbage() collectgarbage()")
        gc.collect()
        sys._clear_type_cache()  # it keeps attribute names alive, and fills very slowly
        heap = mallinfo()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        measures = {
            "fds": len(os.listdir("/proc/self/fd")),
            "tasks": len(asyncio.all_tasks()),
            "heap": heap.uordblks + heap.hblkhd,
            "resident": pages * resource.getpagesize(),
            "refused_accepts": self.refused_accepts,
        }
        tell("measured", measures)

    async def serve(self):
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self.on_exception)
        loop.add_signal_handler(signal.SIGUSR1, self.cancel_anyone)
        loop.add_signal_handler(signal.SIGUSR2, lambda: loop.create_task(self.measure()))
        hangup = asyncio.Event()
        loop.add_signal_handler(signal.SIGHUP, hangup.set)
        async with open_catalog() as catalog:
            self.tenant = Tenant(service.DEFAULT_SCRIPT, Limits(), catalog)
            async with service.serving(self.tenant, 0) as port:
                tell("listening", port)
                while await hangup.wait():
                    hangup.clear()
                    with contextlib.suppress(LoadError):  # no fd was free to read the script with
                        await self.tenant.reload()


if __name__ == "__main__":
    bypass_block_cache()
    resource.setrlimit(resource.RLIMIT_NOFILE, (FD_LIMIT, FD_LIMIT))
    service.run(Saboteur(int(sys.argv[1])).serve())
