"""Reads events out of Redis's replies. The clients and the gateway do the I/O themselves."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from ringtrue.wire import FIELD
from ringtrue.wire.connection import BLOCK_MS
from ringtrue.wire.event import Event

logger = logging.getLogger(__name__)

_BATCH_SIZE = 500


class EventCursor:
    """A reader's position in one or more event streams."""

    def __init__(self, streams: Iterable[str], after: str) -> None:
        self._positions = dict.fromkeys(streams, after)
        self.is_behind = False
        """Whether the last reply was a full batch, so that more entries may be waiting."""

    def position(self, stream: str) -> str:
        return self._positions[stream]

    def next_read(self, block_ms: int = BLOCK_MS) -> dict[str, Any]:
        """Return the arguments for the next XREAD."""
        return {"streams": self._positions, "count": _BATCH_SIZE, "block": block_ms}

    def advance(self, reply: Any, holding: bytes = b"") -> list[Event]:
        """Move past the entries in XREAD's reply, and return their events.

        Entries that lack the bytes `holding` are passed over, which saves decoding them.
        """
        events: list[Event] = []
        self.is_behind = False
        for stream, entries in reply:
            self._positions[stream.decode()] = entries[-1][0].decode()
            self.is_behind |= len(entries) == _BATCH_SIZE
            wanted = (fields for _, fields in entries if holding in fields.get(FIELD, b""))
            events += filter(None, map(read_event, wanted))
        return events


def read_event(fields: Mapping[bytes, bytes]) -> Event | None:
    """Return the event in a stream entry. An entry that holds none is logged and skipped."""
    try:
        return Event.unpack(fields[FIELD])
    except (KeyError, ValueError):
        logger.warning("Skipping an entry that is no event")
        return None
