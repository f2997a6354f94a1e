"""What `python -m wakeful` sets up in its process, and in each worker that multiprocessing starts.

A forked worker inherits all of it. Any other gets it with the first thing that it unpickles, which
is before it imports the program.
"""

import asyncio
import sys
from collections.abc import Callable
from typing import Any

from wakeful._loop import Loop
from wakeful._policy import install, is_policy_chosen


def set_up() -> None:
    """Call it once `__main__` is the program's: importing multiprocessing keeps that module."""
    if not is_policy_chosen():  # a fork server has imported the program already
        install()
    _report_other_loops()
    _reach_workers()


def _report_other_loops() -> None:
    """A loop of any kind calls `_set_running_loop` as it starts, under one of its two names."""
    set_running_loop = asyncio.events._set_running_loop
    reported: set[type] = set()

    def check_and_set(loop: asyncio.AbstractEventLoop | None) -> None:
        kind = type(loop)
        if loop is not None and not isinstance(loop, Loop) and kind not in reported:
            reported.add(kind)
            if sys.stderr is not None:
                sys.stderr.write(
                    f"wakeful: the program chose another loop, {kind.__module__}."
                    f"{kind.__qualname__}; give it wakeful.new_event_loop as its loop factory\n"
                )
        set_running_loop(loop)

    asyncio._set_running_loop = asyncio.events._set_running_loop = check_and_set


class _CallWhenUnpickled:
    def __init__(self, function: Callable[..., None], *args: object) -> None:
        self._call = function, args

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _reach_workers() -> None:
    from multiprocessing import spawn

    get_preparation_data = spawn.get_preparation_data

    def with_set_up(name: str) -> dict[str, Any]:
        data = get_preparation_data(name)
        # The worker may find this package only on its parent's path.
        take_path = _CallWhenUnpickled(spawn.prepare, {"sys_path": data["sys_path"]})
        return {**data, "wakeful": [take_path, _CallWhenUnpickled(set_up)]}

    spawn.get_preparation_data = with_set_up
