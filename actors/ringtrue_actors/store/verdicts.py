"""Keeps each call id's verdict for look-up: that of its newest stream, unless one was `spoof`.

Each verdict goes into a sorted set behind a prefix that ranks it, and only the highest is kept. So
a call's streams may commit in any order. A hash beside it holds each open stream's verdict, since
a call is `bonafide` only while all of those are.
"""

import hashlib
import struct
from collections.abc import Iterator
from typing import Any, Literal

import msgpack
from pydantic import BaseModel, TypeAdapter
from redis.asyncio import Redis

from ringtrue.wire import FORMAT_VERSION
from ringtrue.wire.entry import unix_ms_of
from ringtrue.wire.event import Event, Verdict
from ringtrue.wire.keys import Keys
from ringtrue_actors.store.position import order_of
from ringtrue_actors.store.scripts import Write

STALE = "stale"
STALE_SECONDS = 10  # while a call is open, its partition commits every two

# Whether it is `spoof`; the two parts of the stream's first entry id; the revision; the partition.
_RANK = struct.Struct(">?QQIH")
_OPEN = ":open"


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
    keys: Keys, partition: int, latest: Event | Undecided, origin: str, keep_ms: int
) -> Iterator[Write]:
    key, revision = _key(keys, latest.call_id), latest.revision if isinstance(latest, Event) else 0
    is_spoof = latest.verdict == Verdict.SPOOF
    rank = _RANK.pack(is_spoof, *map(int, origin.split("-")), revision, partition)
    stored = rank + msgpack.packb(latest.model_dump())
    yield "ZADD", key, 0, stored
    yield "ZREMRANGEBYRANK", key, 0, -2
    yield "PEXPIRE", key, keep_ms
    if latest.event == "closed":
        yield "HDEL", key + _OPEN, msgpack.packb(latest.stream_id)
    else:
        yield "HSET", key + _OPEN, msgpack.packb(latest.stream_id), stored
        yield "PEXPIRE", key + _OPEN, keep_ms


async def read_verdict(redis: Redis, keys: Keys, call_id: str) -> Event | Undecided | None:
    """Return the call's verdict. A `bonafide` gives way to any open stream that has none."""
    streams = await _read(redis, keys, call_id)
    cleared = {
        (partition, latest.event != "closed")
        for latest, partition in streams
        if latest.verdict == Verdict.BONAFIDE
    }
    is_behind = False
    for partition, is_open in cleared:
        is_behind |= await _is_behind(redis, keys, partition, is_open=is_open)
    if cleared:  # a decider may just have caught up
        streams = await _read(redis, keys, call_id)
    for latest, _ in streams:
        if latest.verdict != Verdict.BONAFIDE:
            return latest
    newest = streams[0][0] if streams else None
    return withdrawn(newest, STALE) if is_behind and isinstance(newest, Event) else newest


async def review(redis: Redis, keys: Keys, event: Event) -> Event:
    """Check an open call's `bonafide`. Return it, a newer event, or its withdrawal as stale."""
    if not is_open_clearance(event):
        return event
    streams = await _read(redis, keys, event.call_id)
    is_behind = not streams or await _is_behind(redis, keys, streams[0][1], is_open=True)
    for latest, _ in await _read(redis, keys, event.call_id):
        if isinstance(latest, Event) and latest.key == event.key:
            event = latest
            break
    return withdrawn(event, STALE) if is_behind and is_open_clearance(event) else event


def is_open_clearance(event: Event) -> bool:
    return (event.event, event.verdict) == ("decision", Verdict.BONAFIDE)


def withdrawn(event: Event, reason: str) -> Event:
    return event.model_copy(update={"verdict": Verdict.DEFERRED, "reason": reason})


async def _read(redis: Redis, keys: Keys, call_id: str) -> list[tuple[Event | Undecided, int]]:
    """Return the highest verdict and those of the open streams, by rank, with their partitions."""
    key = _key(keys, call_id)
    # In this order, a stream that closes in between is still seen.
    open_streams: Any = await redis.hgetall(key + _OPEN)
    highest: Any = await redis.zrange(key, -1, -1)
    return [
        (_STORED.validate_python(msgpack.unpackb(each[_RANK.size :])), _RANK.unpack_from(each)[-1])
        for each in sorted({*highest, *open_streams.values()}, reverse=True)
    ]


async def _is_behind(redis: Redis, keys: Keys, partition: int, *, is_open: bool) -> bool:
    progress = keys.progress(partition)
    ids: Any = [await redis.hget(progress, name) or b"0-0" for name in ("heard_to", "cursor")]
    heard_to = max(map(bytes.decode, ids), key=order_of)  # a decider of 0.1.0 moves only the cursor
    if not is_open:  # then only a newer stream of the call can matter, which may be waiting
        waiting: Any = await redis.xrange(keys.audio(partition), f"({heard_to}", count=1)
        if not waiting:
            return False
        heard_to = waiting[0][0].decode()
    now, _ = await redis.time()
    return now - unix_ms_of(heard_to) / 1000 > STALE_SECONDS


def _key(keys: Keys, call_id: str) -> str:
    return keys.verdict(hashlib.sha256(call_id.encode()).hexdigest()[:32])
