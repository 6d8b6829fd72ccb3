"""Each call id's verdict, to be looked up: that of its newest stream, unless one was `spoof`.

It is a sorted set that is cut to its highest member, so streams may commit in any order.
"""

import hashlib
from collections.abc import Iterator
from typing import Any, Literal

import msgpack
from pydantic import BaseModel, TypeAdapter
from redis.asyncio import Redis

from ringtrue.wire import FORMAT_VERSION
from ringtrue.wire.event import Event, Verdict
from ringtrue.wire.keys import Keys
from ringtrue_actors.store.scripts import Write

_REVISIONS = 1000
_SPOOF_RANK = 1 << 52  # above any time in microseconds, and still exact as a score


class Undecided(BaseModel, frozen=True):
    """A stream that is being listened to, and has had no decision yet."""

    v: int = FORMAT_VERSION
    event: Literal["undecided"] = "undecided"
    call_id: str
    stream_id: str | None
    verdict: Literal[Verdict.DEFERRED] = Verdict.DEFERRED
    reason: Literal["undecided"] = "undecided"
    p_spoof: None = None


_STORED: TypeAdapter[Event | Undecided] = TypeAdapter(Event | Undecided)


def record_verdict(
    keys: Keys, news: Event | Undecided, opened_at_ms: int, keep_ms: int
) -> Iterator[Write]:
    key = _key(keys, news.call_id)
    revision = min(news.revision, _REVISIONS - 1) if isinstance(news, Event) else 0
    rank = _SPOOF_RANK * (news.verdict == Verdict.SPOOF) + opened_at_ms * _REVISIONS + revision
    # On a tie, as after a thousand revisions, the later write must win.
    yield "ZREMRANGEBYSCORE", key, rank, rank
    yield "ZADD", key, rank, msgpack.packb(news.model_dump())
    yield "ZREMRANGEBYRANK", key, 0, -2
    yield "PEXPIRE", key, keep_ms


async def read_verdict(redis: Redis, keys: Keys, call_id: str) -> Event | Undecided | None:
    stored: Any = await redis.zrange(_key(keys, call_id), -1, -1)
    return _STORED.validate_python(msgpack.unpackb(stored[0])) if stored else None


def _key(keys: Keys, call_id: str) -> str:
    return keys.verdict(hashlib.sha256(call_id.encode()).hexdigest()[:32])
