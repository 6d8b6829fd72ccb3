"""One partition's state in Redis, and the commit that moves it forward."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import msgpack
from redis.asyncio import Redis

from ringtrue.engine.session import STAYS_CLOSED_MS, PartitionTime
from ringtrue.wire import FIELD
from ringtrue.wire.chunk import CallKey
from ringtrue.wire.entry import TICK, Rejection
from ringtrue.wire.event import Event
from ringtrue.wire.keys import Keys
from ringtrue_actors.store.counters import DROPPED, Tally, count_event, count_rejection, field_name
from ringtrue_actors.store.history import record_attachment
from ringtrue_actors.store.position import order_of
from ringtrue_actors.store.progress import Progress
from ringtrue_actors.store.scripts import Write, load_script
from ringtrue_actors.store.verdicts import Undecided, record_verdict

_HOUR_MS = 3_600_000

_KEPT_BRIEFLY = ("MAXLEN", "~", 10_000)


@dataclass(frozen=True)
class Retention:
    """How long decisions stay in Redis."""

    hours: float = 24
    unread_hours: float = 7 * 24
    """How long a decision stays if a consumer group has not yet read and acknowledged it."""

    @property
    def keep_ms(self) -> int:
        return max(1, round(self.hours * _HOUR_MS))

    @property
    def unread_ms(self) -> int:
        return max(self.keep_ms, round(self.unread_hours * _HOUR_MS))

    async def trim(self, redis: Redis, keys: Keys) -> int:
        """Return how many decisions were dropped unread."""
        ages = (self.keep_ms, self.unread_ms)
        script = load_script(redis, "trim")
        return int(await script([keys.decisions, keys.counters], [*ages, field_name(DROPPED)]))


class FencedError(Exception):
    """Another owner, or an earlier commit of this one, got there first. Nothing was written."""


class PendingEvent(NamedTuple):
    event: Event
    caused_at: PartitionTime
    origin: str = "0-0"
    """The id of its call's first entry."""


@dataclass
class Changes:
    """What a partition's calls have put in since its last commit."""

    events: list[PendingEvent] = field(default_factory=list)
    openings: list[tuple[CallKey, str]] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    checkpoints: dict[CallKey, bytes | None] = field(default_factory=dict)
    tombstones: dict[CallKey, bytes] = field(default_factory=dict)
    marks: dict[CallKey | None, str] = field(default_factory=dict)


class PartitionStore:
    def __init__(
        self, redis: Redis, keys: Keys, partition: int, token: str, retention: Retention
    ) -> None:
        self.partition = partition
        self.stream = keys.audio(partition)
        self._redis = redis
        self._keys = keys
        self._token = token
        self._keep_ms, self._unread_ms = retention.keep_ms, retention.unread_ms
        self._progress = keys.progress(partition)
        self._checkpoints = keys.checkpoints(partition)
        self._last_event_at = 0
        self._tick = load_script(redis, "tick")
        self._commit = load_script(redis, "commit")

    async def load(self) -> tuple[Progress, dict[CallKey, bytes]]:
        """Return the last commit's progress, and the checkpoints of the calls that were open."""
        # Not MULTI, which a full Redis refuses. With the progress read first, a commit that slips
        # in between only fences this owner's first commit.
        progress: Any = await self._redis.hgetall(self._progress)
        checkpoints: Any = await self._redis.hgetall(self._checkpoints)
        self._last_event_at = int(progress.get(b"last_event_at", 0))
        calls = {CallKey(*msgpack.unpackb(key)): data for key, data in checkpoints.items()}
        return Progress.read(progress), calls

    async def tombstones(self, calls: Sequence[CallKey]) -> list[bytes | None]:
        stored: Any = await self._redis.mget(map(self._tombstone_key, calls)) if calls else []
        return list(stored)

    async def tick(self) -> None:
        keys = [self._keys.lease(self.partition), self.stream]
        if refusal := await self._tick(keys, [self._token, FIELD, TICK]):
            raise FencedError(refusal.decode())

    async def commit(
        self, changes: Changes, since: Progress, cursor: PartitionTime, heard_to: str
    ) -> Progress:
        """Write the events, counts, checkpoints and cursor in one step, and free the audio."""
        progress = since.after_commit(cursor, changes.marks, heard_to)
        writes = await self._reports(changes)
        writes += [*self._state(changes, cursor), *progress.writes(self._progress, since)]
        places = {self._keys.lease(self.partition): 1, self._progress: 2}
        arguments: list[str | bytes | int] = [self._token, since.cursor.entry_id, since.commits]
        for command, key, *rest in writes:
            arguments += [command, places.setdefault(key, len(places) + 1), len(rest), *rest]
        if refusal := await self._commit(list(places), arguments):
            raise FencedError(refusal.decode())
        return progress

    async def _reports(self, changes: Changes) -> list[Write]:
        writes: list[Write] = []
        tally: Tally = Counter()
        record = partial(record_verdict, self._keys, self.partition, keep_ms=self._keep_ms)
        for key, origin in changes.openings:
            undecided = Undecided(call_id=key.call_id, stream_id=key.stream_id)
            writes += record(undecided, origin)
        if changes.events:
            # Redis's clock, which also made the entry ids that lag is measured from.
            seconds, microseconds = await self._redis.time()
            # Receivers order events by it, so it holds still if a new primary's clock is behind.
            now = max(self._last_event_at, seconds * 1000 + microseconds // 1000)
            self._last_event_at = now
            writes.append(("HSET", self._progress, "last_event_at", now))
            for unsent, cause, origin in changes.events:
                event = _identified(unsent.sent_at(now))
                if event.event == "progress":
                    writes.append(
                        ("XADD", self._keys.watched, *_KEPT_BRIEFLY, "*", FIELD, event.pack())
                    )
                    continue
                writes += record(event, origin)
                count_event(tally, event, cause.unix_ms)
                writes += record_attachment(self._keys, event, self._unread_ms)
                writes.append(("XADD", self._keys.decisions, "*", FIELD, event.pack()))
        for rejection in changes.rejections:
            count_rejection(tally, rejection)
            packed = rejection.model_copy(update={"partition": self.partition}).pack()
            writes.append(("XADD", self._keys.rejected, *_KEPT_BRIEFLY, "*", FIELD, packed))
        for counter, count in tally.items():
            writes.append(("HINCRBY", self._keys.counters, field_name(counter), count))
        return writes

    def _state(self, changes: Changes, cursor: PartitionTime) -> Iterator[Write]:
        for call, checkpoint in changes.checkpoints.items():
            if checkpoint is None:
                yield "HDEL", self._checkpoints, msgpack.packb(call)
            else:
                yield "HSET", self._checkpoints, msgpack.packb(call), checkpoint
        for call, tombstone in changes.tombstones.items():
            # Twice the time that it counts for, so that a late replay still finds it.
            yield "SET", self._tombstone_key(call), tombstone, "PX", 2 * STAYS_CLOSED_MS
        milliseconds, sequence = order_of(cursor.entry_id)
        yield "XTRIM", self.stream, "MINID", f"{milliseconds}-{sequence + 1}"

    def _tombstone_key(self, call: CallKey) -> str:
        digest = hashlib.sha256(msgpack.packb(call)).hexdigest()[:32]
        return self._keys.closed(self.partition, digest)


def _identified(event: Event) -> Event:
    """Make the event's id from all of its fields, the time included.

    If Redis loses its last commits, their revisions are used again, perhaps for other verdicts.
    Even an event that comes out the same must not pass for a repeat, as it replaces the lost ones.
    """
    return event.model_copy(update={"event_id": hashlib.sha256(event.pack()).hexdigest()[:32]})
