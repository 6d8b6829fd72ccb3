"""A reader's place in the decision stream, and its patience."""

import math
import time
from typing import Any

from ringtrue.errors import RingtrueError
from ringtrue.wire import FIELD
from ringtrue.wire.chunk import CallKey
from ringtrue.wire.connection import BLOCK_MS
from ringtrue.wire.event import Event
from ringtrue.wire.keys import Keys

_BATCH = 500


def position_after(newest: Any) -> str:
    """The place to read on from, given the reply to a request for the newest entry."""
    return str(newest[0][0].decode()) if newest else "0-0"


class Feed:
    def __init__(self, keys: Keys, after: str, only: CallKey | None, timeout: float | None) -> None:
        self._stream = keys.decisions
        self._after = after
        self._only = only
        self._timeout = math.inf if timeout is None else timeout
        self._deadline = time.monotonic() + self._timeout
        self.finished = False

    def next_read(self) -> dict[str, Any]:
        """The arguments of the next XREAD."""
        left_ms = (self._deadline - time.monotonic()) * 1000
        block = math.ceil(min(BLOCK_MS, max(1, left_ms)))
        return {"streams": {self._stream: self._after}, "count": _BATCH, "block": block}

    def take(self, reply: Any) -> list[Event]:
        entries = reply[0][1] if reply else []
        events = []
        for entry_id, fields in entries:
            self._after = entry_id.decode()
            event = Event.unpack(fields[FIELD])
            if self._only in (None, event.key) and not self.finished:
                events.append(event)
                self.finished = self._only is not None and event.event == "closed"
        if events:
            self._deadline = time.monotonic() + self._timeout
        elif len(entries) < _BATCH and time.monotonic() >= self._deadline:
            raise NoEventError(
                f"No event came in {self._timeout:g} s. Check that the cluster is running."
            )
        return events


class NoEventError(RingtrueError, TimeoutError):
    pass
