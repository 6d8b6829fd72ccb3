"""Lets all the calls that an asyncio client follows wait on one read of the decision stream.

If each waited on a read of its own, every event would wake every call.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from ringtrue.errors import RingtrueError
from ringtrue.wire.chunk import CallKey
from ringtrue.wire.cursor import EventCursor


class Watcher:
    """It only says when a call should read. Events and errors come from the call's own read."""

    def __init__(self, stream: str, read: Callable[[dict[str, Any]], Awaitable[Any]]) -> None:
        self._stream = stream
        self._read = read
        self._position = "0-0"
        self._waiting: defaultdict[CallKey, set[asyncio.Future[str]]] = defaultdict(set)
        self._watching: asyncio.Task[None] | None = None

    async def wait(self, key: CallKey, after: str, deadline: float) -> str:
        """Wait until the call may have an event, and return the position to read it from."""
        if not self._watching or self._watching.done():
            self._position, self._watching = after, asyncio.create_task(self._watch(after))
        if _order(after) < _order(self._position):
            return after  # the call has to catch up first
        woken = asyncio.get_running_loop().create_future()
        self._waiting[key].add(woken)
        try:
            await asyncio.wait([woken], timeout=deadline - time.monotonic())
        finally:
            self._waiting[key].discard(woken)
            if not self._waiting[key]:
                del self._waiting[key]
        return max(after, woken.result() if woken.done() else self._position, key=_order)

    async def close(self) -> None:
        if self._watching and self._watching.cancel():
            await asyncio.wait([self._watching])

    async def _watch(self, after: str) -> None:
        cursor = EventCursor([self._stream], after)
        try:
            with suppress(RingtrueError):
                while self._waiting:
                    for event in cursor.advance(await self._read(cursor.next_read())):
                        self._wake(event.key)
                    self._position = cursor.position(self._stream)
        finally:
            for key in self._waiting:
                self._wake(key)

    def _wake(self, key: CallKey) -> None:
        for woken in self._waiting.get(key, ()):
            if not woken.done():
                woken.set_result(self._position)


def _order(position: str) -> list[int]:
    return [int(part) for part in position.split("-")]
