"""Each call id's verdict, to be looked up: that of its newest stream, unless one was `spoof`.

It is a sorted set whose members begin with their rank, cut to the highest. So streams may commit in
any order.
"""

import hashlib
import struct
from collections.abc import Iterator
from typing import Any, Literal

import msgpack
from pydantic import BaseModel, TypeAdapter
from redis.asyncio import Redis

from ringtrue.decision.line import unix_ms_of
from ringtrue.wire import FORMAT_VERSION
from ringtrue.wire.event import Event, Verdict
from ringtrue.wire.keys import Keys
from ringtrue_actors.store.scripts import Write

# Whether it is `spoof`; the two parts of the stream's first entry id; the revision; the partition.
_RANK = struct.Struct(">?QQIH")
_STALE_SECONDS = 10  # while a call is open, its partition commits every two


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
    keys: Keys, partition: int, news: Event | Undecided, origin: str, keep_ms: int
) -> Iterator[Write]:
    key, revision = _key(keys, news.call_id), news.revision if isinstance(news, Event) else 0
    is_spoof = news.verdict == Verdict.SPOOF
    rank = _RANK.pack(is_spoof, *map(int, origin.split("-")), revision, partition)
    yield "ZADD", key, 0, rank + msgpack.packb(news.model_dump())
    yield "ZREMRANGEBYRANK", key, 0, -2
    yield "PEXPIRE", key, keep_ms


async def read_verdict(redis: Redis, keys: Keys, call_id: str) -> Event | Undecided | None:
    """An open call stays `bonafide` only while its audio is being heard."""
    stored: Any = await redis.zrange(_key(keys, call_id), -1, -1)
    if not stored:
        return None
    news = _STORED.validate_python(msgpack.unpackb(stored[0][_RANK.size :]))
    if (news.event, news.verdict) == ("decision", Verdict.BONAFIDE):
        cursor: Any = await redis.hget(keys.progress(_RANK.unpack_from(stored[0])[-1]), "cursor")
        now, _ = await redis.time()
        if not cursor or now - unix_ms_of(cursor.decode()) / 1000 > _STALE_SECONDS:
            return news.model_copy(update={"verdict": Verdict.DEFERRED, "reason": "stale"})
    return news


def _key(keys: Keys, call_id: str) -> str:
    return keys.verdict(hashlib.sha256(call_id.encode()).hexdigest()[:32])
