"""The loop's sockets, pipes, signals and subprocesses."""

import asyncio


class IOLoop(asyncio.SelectorEventLoop):
    def _watch_signals(self) -> None:
        """Lets signals end the loop's sleep, until `_unwatch_signals`."""

    def _unwatch_signals(self) -> None:
        """Undoes `_watch_signals`."""
