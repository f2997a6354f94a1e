"""Usage: main.py LOOP_MODULE FILE.WORKLOAD COUNT WIDTH

Runs a workload from a file beside this one: see harness/workloads.py.
"""

import asyncio
import os
import sys
from importlib import import_module


async def main(name: str, count: str, width: str) -> None:
    module, function = name.split(".")
    # A real program has a socket to poll. Without one, a loop may skip its system call.
    if module in ("plain", "native") and function != "startup":
        _server = await asyncio.get_running_loop().create_server(asyncio.Protocol, "127.0.0.1", 0)
    cost = await getattr(import_module(module), function)(int(count), int(width))
    print(cost, flush=True)
    os._exit(0)  # rather than cancel the sleepers one by one


if sys.argv[1] == "aiofastnet":  # transports for another loop
    factory = import_module("aiofastnet").loop_factory(import_module("uvloop").new_event_loop)
else:
    factory = import_module(sys.argv[1]).new_event_loop
asyncio.Runner(loop_factory=factory).run(main(*sys.argv[2:]))
