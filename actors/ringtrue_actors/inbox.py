"""The bounded queue between the decider's one stream reader and a partition's owner."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

Entry = tuple[bytes, dict[bytes, bytes]]

_MAX_ENTRIES = 1024
_MAX_BYTES = 4 << 20


def size_of(entry: Entry) -> int:
    return sum(map(len, entry[1].values()))


class Inbox:
    def __init__(self) -> None:
        self.read_to: bytes | None = None
        """The id to read on from. None until the owner has loaded its cursor."""

        self._entries: list[Entry] = []
        self._bytes = 0
        self._filled = asyncio.Event()

    @property
    def has_room(self) -> bool:
        return len(self._entries) < _MAX_ENTRIES and self._bytes < _MAX_BYTES

    def put(self, entries: Sequence[Entry]) -> None:
        self._entries += entries
        self._bytes += sum(map(size_of, entries))
        self.read_to = entries[-1][0]
        self._filled.set()

    async def take(self, wait_seconds: float | None) -> list[Entry]:
        """Return all that is queued, or nothing if the wait runs out."""
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_seconds):
                await self._filled.wait()
        entries, self._entries, self._bytes = self._entries, [], 0
        self._filled.clear()
        return entries
