"""Reads all of a decider's partitions with one blocking command."""

import asyncio
import logging
from typing import Any, NoReturn

from redis import RedisError
from redis.asyncio import Redis

from ringtrue_actors.inbox import Inbox, size_of

logger = logging.getLogger(__name__)

_BLOCK_MS = 100  # also how long a new or emptied inbox may wait to be read for
_PACE_SECONDS = 0.045  # a read, and waking an owner, cost much the same for one entry as for many
_MOST_ENTRIES = 64
_MOST_BYTES = 1 << 20  # from one stream in one read, judged by the last
_RETRY_SECONDS = 0.5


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
        ready = {s: inbox for s, inbox in self.inboxes.items() if inbox.read_to and inbox.has_room}
        if not ready:
            await asyncio.sleep(_BLOCK_MS / 1000)
            return
        cursors: Any = {stream: inbox.read_to for stream, inbox in ready.items()}
        reply: Any = await self._redis.xread(cursors, count=self._count, block=_BLOCK_MS)
        for stream, entries in reply:
            ready[stream.decode()].put(entries)
        is_behind = any(len(entries) == self._count for _, entries in reply)
        largest = max((size_of(entry) for _, entries in reply for entry in entries), default=0)
        self._count = max(1, min(_MOST_ENTRIES, 2 * self._count, _MOST_BYTES // (largest + 1)))
        if not is_behind:
            await asyncio.sleep(_PACE_SECONDS)
