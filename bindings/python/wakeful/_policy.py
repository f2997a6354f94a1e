"""Making the Wakeful loop the one that asyncio makes by default.

Policies are deprecated from 3.14, but nothing else reaches a plain `asyncio.run()`. The warnings
about that are not passed on.
"""

import asyncio
import warnings

from wakeful._loop import Loop, new_event_loop

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    _StockPolicy = asyncio.DefaultEventLoopPolicy


class EventLoopPolicy(_StockPolicy):
    """asyncio's default policy, but it makes Wakeful loops."""

    def new_event_loop(self) -> Loop:
        return new_event_loop()


def install() -> None:
    """Have asyncio make Wakeful loops wherever a program does not name a loop factory."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        asyncio.set_event_loop_policy(EventLoopPolicy())


def is_policy_chosen() -> bool:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return type(asyncio.get_event_loop_policy()) is not _StockPolicy
