"""Reads all of a decider's partitions with one command, into a bounded inbox for each."""

import asyncio
import logging
from collections.abc import Iterable
from typing import Any, NamedTuple, NoReturn

from redis import RedisError
from redis.asyncio import Redis

logger = logging.getLogger(__name__)

_LEAST_ENTRY_BYTES = 4096  # so that a limit on bytes also limits the count
_OWN_BYTES = 4 << 20
# Until all together hold this much, a partition reads on, to reach the calls behind a bulk sender.
_SHARED_BYTES = 128 << 20

_BLOCK_MS = 100  # also how long a new or emptied inbox may wait to be read for
_PACE_SECONDS = 0.045  # a read, and waking an owner, cost much the same for one entry as for many
_MOST_ENTRIES = 64
_MOST_BYTES = 1 << 20  # from one stream in one read, judged by the last
_RETRY_SECONDS = 0.5


class Entry(NamedTuple):
    id: str
    fields: dict[bytes, bytes]
    size: int


class Inbox:
    """The queue between the reader and one partition's owner."""

    def __init__(self) -> None:
        self.read_to: bytes | None = None
        """The id to read on from. None until the owner has loaded its cursor."""

        self.size = 0
        """The bytes of the entries that are read and not yet played, here or in a mailbox."""

        self._entries: list[Entry] = []
        self._filled = asyncio.Event()

    def put(self, replied: Iterable[tuple[bytes, dict[bytes, bytes]]]) -> int:
        """Add one stream's part of XREAD's reply, and return the size of its largest entry."""
        entries = [
            Entry(at.decode(), fields, max(_LEAST_ENTRY_BYTES, sum(map(len, fields.values()))))
            for at, fields in replied
        ]
        sizes = [entry.size for entry in entries]
        self._entries += entries
        self.size += sum(sizes)
        self.read_to = entries[-1].id.encode()
        self._filled.set()
        return max(sizes)

    async def take(self) -> list[Entry]:
        """Wait for entries, and return all that are queued. They keep their room until freed."""
        await self._filled.wait()
        self._filled.clear()
        entries, self._entries = self._entries, []
        return entries

    def free(self, size: int) -> None:
        self.size -= size


class Reader:
    def __init__(self, redis: Redis) -> None:
        self.inboxes: dict[str, Inbox] = {}
        self._redis = redis
        self._count = 1

    async def run(self) -> NoReturn:
        while True:
            try:
                await self._read()
            except RedisError as error:
                logger.warning("Cannot read audio: %s", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _read(self) -> None:
        # Held across the read, so that a reply never reaches the inbox of a later owner.
        ready = self._inboxes_with_room()
        if not ready:
            await asyncio.sleep(_BLOCK_MS / 1000)
            return
        cursors: Any = {stream: inbox.read_to for stream, inbox in ready.items()}
        reply: Any = await self._redis.xread(cursors, count=self._count, block=_BLOCK_MS)
        largest = max((ready[stream.decode()].put(entries) for stream, entries in reply), default=1)
        is_behind = any(len(entries) == self._count for _, entries in reply)
        self._count = max(1, min(_MOST_ENTRIES, 2 * self._count, _MOST_BYTES // largest))
        if not is_behind:
            await asyncio.sleep(_PACE_SECONDS)

    def _inboxes_with_room(self) -> dict[str, Inbox]:
        may_share = sum(inbox.size for inbox in self.inboxes.values()) < _SHARED_BYTES
        return {
            stream: inbox
            for stream, inbox in self.inboxes.items()
            if inbox.read_to and (may_share or inbox.size < _OWN_BYTES)
        }
