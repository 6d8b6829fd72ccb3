"""Carries all of a gateway's chunks to Redis, in order, and keeps them while Redis is away."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, NoReturn

from redis import RedisError
from redis.asyncio import Redis

from ringtrue.wire import FIELD
from ringtrue.wire.chunk import CallKey, Chunk
from ringtrue.wire.connection import in_time
from ringtrue.wire.keys import Keys, partition_of

logger = logging.getLogger(__name__)

# Well under the minute that a call may run ahead, as one that began in the outage will seem to.
_MOST_SECONDS_A_CALL = 30
_MOST_BYTES = 256 << 20
_BATCH = 256
_PACE_SECONDS = 0.01
_RETRY_SECONDS = 0.25
_ROOM_SECONDS = 2


class _Queued(NamedTuple):
    key: CallKey
    packed: bytes
    milliseconds: int


class Uplink:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self.buffered_bytes = 0
        self._redis = redis
        self._keys = keys
        self._partitions = 0
        self._newest: dict[int, bytes] = {}
        self._queue: deque[_Queued] = deque()
        self._milliseconds: Counter[CallKey] = Counter()
        self._queued, self._moved = asyncio.Event(), asyncio.Condition()

    def put(self, chunk: Chunk) -> None:
        self._queue.append(queued := _Queued(chunk.key, chunk.pack(), round(1000 * chunk.seconds)))
        self._count(queued, +1)
        self._queued.set()

    @property
    def is_full(self) -> bool:
        return self.buffered_bytes >= _MOST_BYTES

    def seconds_waiting(self, key: CallKey) -> float:
        """Of this call's audio."""
        return self._milliseconds[key] / 1000

    async def has_room(self, key: CallKey) -> bool:
        """It waits a little, which slows a sender that is merely quicker than Redis."""
        return await self._until(
            lambda: not self.is_full and self.seconds_waiting(key) < _MOST_SECONDS_A_CALL,
            _ROOM_SECONDS,
        )

    async def flush(self, seconds: float) -> None:
        if not await self._until(lambda: not self._queue, seconds):
            logger.error("Stopping with %d chunks that Redis never took", len(self._queue))

    async def is_being_heard(self) -> bool:
        """Whether some decider has yet to commit what was sent."""
        for partition, entry_id in list(self._newest.items()):
            is_there = await self._redis.xrange(self._keys.audio(partition), entry_id, entry_id)
            if is_there and await self._redis.exists(self._keys.lease(partition)):
                return True
        return False

    async def run(self) -> NoReturn:
        is_away = False
        while True:
            await self._queued.wait()
            try:
                await self._send(list(islice(self._queue, _BATCH)))
            except (RedisError, LookupError) as error:
                if not is_away:
                    logger.warning("Keeping audio until Redis takes it: %s", error)
                is_away, self._partitions = True, 0
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                is_away = False
                await asyncio.sleep(_PACE_SECONDS if len(self._queue) < _BATCH else 0)

    async def _send(self, batch: list[_Queued]) -> None:
        """All or none, or a chunk could overtake another. Sending one twice is harmless."""
        if not self._partitions:
            recorded: Any = await self._redis.get(self._keys.partition_count)
            if recorded is None:
                raise LookupError(f"no cluster has run in the namespace '{self._keys.namespace}'")
            self._partitions = int(recorded)
        partitions = [partition_of(each.key.call_id, self._partitions) for each in batch]
        async with in_time(), self._redis.pipeline(transaction=True) as pipeline:
            for partition, each in zip(partitions, batch, strict=True):
                pipeline.xadd(self._keys.audio(partition), {FIELD: each.packed})
            entry_ids = await pipeline.execute()
        self._newest |= dict(zip(partitions, entry_ids, strict=True))
        for _ in batch:
            self._count(self._queue.popleft(), -1)
        if not self._queue:
            self._queued.clear()
        async with self._moved:
            self._moved.notify_all()

    def _count(self, queued: _Queued, sign: int) -> None:
        self.buffered_bytes += sign * len(queued.packed)
        self._milliseconds[queued.key] += sign * queued.milliseconds
        if not self._milliseconds[queued.key]:
            del self._milliseconds[queued.key]

    async def _until(self, holds: Callable[[], bool], seconds: float) -> bool:
        if not holds():
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds), self._moved:
                    await self._moved.wait_for(holds)
        return holds()
