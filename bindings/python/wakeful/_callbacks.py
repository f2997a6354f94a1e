"""Hands the extension the Python code that it calls on its rare paths."""

import asyncio

from wakeful import _awaitables, _cancellation, _guest, _local_set, _loop, _native, _run, _streams


def register() -> None:
    _streams.register()
    # A dump shows where a task was spawned from, and these only pass the request on.
    spawners = (
        *(asyncio.create_task, asyncio.TaskGroup.create_task, asyncio.BaseEventLoop.create_task),
        *(asyncio.Runner.run, _run.run, _local_set.spawn_local, _awaitables.start_task),
    )
    _native.set_spawner_files(tuple(each.__code__.co_filename for each in spawners))
    _native.register(
        {
            "report_failure": _awaitables.report_failure,
            "start_task": _awaitables.start_bridged_task,
            "Raised": _awaitables.Raised,
            "Wakeup": _cancellation.Wakeup,
            "cancel_after_result": _cancellation.cancel_after_result,
            "collect": _cancellation.collect,
            "debts": _cancellation.debts,
            "end_wait": _cancellation.end_wait,
            "note_request": _cancellation.note_request,
            "guest_of": _guest.guest_of,
            "open_local_set": _local_set.open_local_set,
            "run_in_context": _loop.run_in_context,
            "as_coroutine": _run.as_coroutine,
            "blame_timeout": _run.blame_timeout,
            "spawn_anywhere": _run.spawn_anywhere,
        }
    )
