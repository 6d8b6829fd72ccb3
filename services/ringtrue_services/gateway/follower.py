"""Reads every event once, for all who wait on a call in this gateway."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from redis import RedisError
from redis.asyncio import Redis

from ringtrue.wire import FIELD
from ringtrue.wire.connection import BLOCK_MS
from ringtrue.wire.event import Event
from ringtrue.wire.keys import Keys

logger = logging.getLogger(__name__)

_BATCH = 500
_RETRY_SECONDS = 0.5
_LOOK_BACK_SECONDS = 60  # for calls that were taken while Redis could not be read


class Follower:
    def __init__(self, redis: Redis, keys: Keys) -> None:
        self._redis = redis
        self._streams = (keys.watched, keys.decisions)
        self._cursors: Any = {}
        self._waiting: defaultdict[str, list[asyncio.Queue[Event]]] = defaultdict(list)

    @contextmanager
    def following(self, call_id: str) -> Iterator[asyncio.Queue[Event]]:
        queue = asyncio.Queue[Event]()
        self._waiting[call_id].append(queue)
        try:
            yield queue
        finally:
            self._waiting[call_id].remove(queue)
            if not self._waiting[call_id]:
                del self._waiting[call_id]

    async def run(self) -> NoReturn:
        while True:
            try:
                if not self._cursors:
                    now, _ = await self._redis.time()
                    start = f"{1000 * (now - _LOOK_BACK_SECONDS)}-0"
                    self._cursors = dict.fromkeys(self._streams, start)
                reply: Any = await self._redis.xread(self._cursors, count=_BATCH, block=BLOCK_MS)
            except RedisError:  # the uplink and /healthz tell of it
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            events: list[Event] = []
            for stream, entries in reply:
                self._cursors[stream.decode()] = entries[-1][0]
                events += filter(None, (read_event(fields) for _, fields in entries))
            # Progress carries the revision of the decision before it.
            for event in sorted(events, key=lambda each: (each.revision, each.event == "progress")):
                for queue in self._waiting.get(event.call_id, ()):
                    queue.put_nowait(event)


def read_event(fields: dict[bytes, bytes]) -> Event | None:
    try:
        return Event.unpack(fields[FIELD])
    except (KeyError, ValueError):
        logger.warning("Skipping an entry that is no event")
        return None
