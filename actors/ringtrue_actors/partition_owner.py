"""The owner of one partition: hands its entries to call actors, and commits what comes of them.

Nothing in memory matters. On any fault the owner is simply dropped, and the next one replays from
the last commit to the same events.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn

from ringtrue.batching import InferenceClients
from ringtrue.engine.checkpoint import (
    UnreadableCheckpointError,
    unpack_checkpoint,
    unpack_tombstone,
)
from ringtrue.engine.session import CallSession, PartitionTime
from ringtrue.wire.chunk import CallKey
from ringtrue.wire.entry import read_entry, unix_ms_of
from ringtrue_actors.admission import Load
from ringtrue_actors.call_actor import CallActor, Message
from ringtrue_actors.reader import Entry, Inbox
from ringtrue_actors.store.partition import Changes, PartitionStore
from ringtrue_actors.store.position import order_of
from ringtrue_actors.store.progress import Progress

logger = logging.getLogger(__name__)

_TICK_MS = 1000
_LEAST_TICK_MS = 50  # about what it takes to read the last one
_OUTAGE_MS = 5 * _TICK_MS
_COMMIT_SECONDS = 2.0
_QUIET_SECONDS = 1.0  # a call that has sent nothing for this long is saved with the next commit
_RETRY_SECONDS = 0.05
_LOGGED_FIELDS = {"call_id", "stream_id", "event", "verdict", "reason", "p_spoof", "audio_seconds"}


class PartitionOwner:
    def __init__(
        self,
        store: PartitionStore,
        inbox: Inbox,
        new_session: Callable[[CallKey], CallSession],
        inference: InferenceClients,
        unix_ms: Callable[[], float],
    ) -> None:
        self.changes = Changes()
        self.committed = Progress()
        """What Redis has confirmed."""

        self._unix_ms = unix_ms
        self._store = store
        self._inbox = inbox
        self._new_session = new_session
        self._inference = inference
        self._tasks = asyncio.TaskGroup()
        self._actors: dict[CallKey, CallActor] = {}
        self._running: dict[CallKey, asyncio.Task[NoReturn]] = {}
        self._replayed_to: dict[CallKey | None, str] = {}
        self._now = self.committed.cursor
        self._next_deadline = math.inf  # no call's deadline is earlier
        self._read_lag_ms = 0.0
        self._read_at = time.monotonic()
        self._commit_at = self._read_at + _COMMIT_SECONDS
        self._plans_changed = asyncio.Event()

    @property
    def lag_seconds(self) -> float:
        """How long entries wait, from entering Redis until they have been dealt with."""
        playing = filter(None, (actor.playing for actor in self._actors.values()))
        waits = [self._unix_ms() - message.now.unix_ms for message in playing]
        return max([self._read_lag_ms, *waits]) / 1000

    def loads(self) -> dict[CallSession, Load]:
        """Return the load of each open call."""
        return {
            each.session: each.load(self._now)
            for each in self._actors.values()
            if each.session.open
        }

    def commit_soon(self) -> None:
        self._commit_at = 0
        self._plans_changed.set()

    async def commit_all(self, within_seconds: float) -> None:
        """Try to commit every entry so far, so that the next owner need not replay them."""
        goal, give_up_at = order_of(self._now.entry_id), time.monotonic() + within_seconds
        while order_of(self.committed.cursor.entry_id) < goal and time.monotonic() < give_up_at:
            for actor in self._actors.values():
                actor.save_if_quiet(0)
            self.commit_soon()
            await asyncio.sleep(_RETRY_SECONDS)

    def note_turn(self, size: int, deadline: int | None) -> None:
        self._inbox.free(size)
        self._note_deadline(deadline)

    def _note_deadline(self, deadline: int | None) -> None:
        if deadline is not None and deadline < self._next_deadline:
            self._next_deadline = deadline
            self._plans_changed.set()

    async def run(self) -> None:
        async with self._tasks:
            await self._restore()
            self._tasks.create_task(self._commit_and_tick())
            while True:
                await self._hand_out(await self._inbox.take())

    async def _restore(self) -> None:
        self.committed, checkpoints = await self._store.load()
        self._now, self._replayed_to = self.committed.cursor, dict(self.committed.marks)
        for key, checkpoint in checkpoints.items():
            actor = self._spawn(key)
            try:
                actor.session.resume(unpack_checkpoint(checkpoint))
            except UnreadableCheckpointError as error:
                logger.error("Cannot read a checkpoint: %s", error, extra=key._asdict())
                actor.session.resume_from_header(self._now, error.header)
            if actor.session.events:
                actor.tell(Message(None, self._now, self._now))
        self._meet_deadlines()
        self._inbox.read_to = self._now.entry_id.encode()

    async def _hand_out(self, entries: list[Entry]) -> None:
        self._read_lag_ms = self._unix_ms() - unix_ms_of(entries[0].id)
        self._read_at = time.monotonic()
        readings = [read_entry(entry.fields) for entry in entries]
        keys = [chunk.key if chunk else None for chunk, _ in readings]
        await self._spawn_new(set(filter(None, keys)))
        for (entry_id, _, size), (chunk, rejection), key in zip(
            entries, readings, keys, strict=True
        ):
            before, self._now = self._now, _time_after(self._now, entry_id)
            if rejection and not self._was_committed(None, entry_id):
                self.changes.rejections.append(rejection.of(entry_id))
                self.changes.marks[None] = entry_id
                self.commit_soon()
            if key and not self._was_committed(key, entry_id):
                self._actors[key].tell(Message(chunk, self._now, before, size))
            else:
                self._inbox.free(size)
        if self._next_deadline <= self._now.clock:
            self._meet_deadlines()

    def _was_committed(self, key: CallKey | None, entry_id: str) -> bool:
        """Whether an earlier owner dealt with this entry, though its cursor was held back."""
        if key in self._replayed_to and order_of(entry_id) > order_of(self._replayed_to[key]):
            del self._replayed_to[key]
        return key in self._replayed_to

    async def _spawn_new(self, keys: set[CallKey]) -> None:
        """Give each unknown call an actor, which knows whether its ids have closed before."""
        # A loop, because a commit may drop the actor of a closed call while Redis answers.
        while unknown := [key for key in keys if key not in self._actors]:
            for key, stored in zip(unknown, await self._store.tombstones(unknown), strict=True):
                self._spawn(key).session.tombstone = unpack_tombstone(stored) if stored else None

    def _spawn(self, key: CallKey) -> CallActor:
        actor = self._actors[key] = CallActor(self._new_session(key), self._inference, self)
        self._running[key] = self._tasks.create_task(actor.run())
        return actor

    def _meet_deadlines(self) -> None:
        """Tell overdue calls the time. A call that is busy gives its deadline after its turn."""
        self._next_deadline = math.inf
        for actor in self._actors.values():
            if actor.playing or (deadline := actor.session.deadline) is None:
                continue
            if deadline <= self._now.clock:
                actor.tell(Message(None, self._now, self._now))
            else:
                self._note_deadline(deadline)

    async def _commit_and_tick(self) -> NoReturn:
        while True:
            self._plans_changed.clear()
            now, tick_at = time.monotonic(), self._tick_at()
            if self._commit_at <= now:
                await self._commit()
            if tick_at <= now:
                self._read_lag_ms, self._read_at = 0, now
                await self._store.tick()
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    min(self._commit_at, self._tick_at()) - time.monotonic()
                ):
                    await self._plans_changed.wait()

    def _tick_at(self) -> float:
        """Return when to append a tick, if no entry comes first. Only open calls need the time."""
        if not any(actor.session.open for actor in self._actors.values()):
            return math.inf
        wait_ms = min(_TICK_MS, max(_LEAST_TICK_MS, self._next_deadline - self._now.clock))
        return self._read_at + wait_ms / 1000

    async def _commit(self) -> None:
        self._commit_at = time.monotonic() + _COMMIT_SECONDS
        actors, last = self._actors.values(), self.committed
        for actor in actors:
            actor.save_if_quiet(_QUIET_SECONDS)
        cursor = self._earliest(actor.replay_from for actor in actors)
        heard_to = self._earliest(each.playing.before for each in actors if each.playing).entry_id
        changes, self.changes = self.changes, Changes()
        if changes != Changes() or (cursor, heard_to) != (last.cursor, last.heard_to):
            self.committed = await self._store.commit(changes, last, cursor, heard_to)
            _log_committed(changes)
        self._drop_closed_calls()

    def _earliest(self, times: Iterable[PartitionTime | None]) -> PartitionTime:
        return min(filter(None, times), key=lambda at: order_of(at.entry_id), default=self._now)

    def _drop_closed_calls(self) -> None:
        """Stop the actors that have no open call, and nothing left to commit."""
        for key, actor in list(self._actors.items()):
            if not (actor.session.open or actor.replay_from or key in self.changes.checkpoints):
                del self._actors[key]
                self._running.pop(key).cancel()


def _time_after(previous: PartitionTime, entry_id: str) -> PartitionTime:
    """Advance the clock to an entry. Open calls mean regular ticks, so a long gap was an outage."""
    gap = unix_ms_of(entry_id) - previous.unix_ms
    return PartitionTime(entry_id, previous.clock + (gap if gap <= _OUTAGE_MS else 0))


def _log_committed(changes: Changes) -> None:
    """Log each event and rejection, but never the audio or `meta`."""
    if logger.isEnabledFor(logging.INFO):
        for event, *_ in changes.events:
            logger.info("Sent an event", extra=event.model_dump(include=_LOGGED_FIELDS))
        for rejection in changes.rejections:
            logger.info("Rejected an entry", extra=rejection.model_dump(exclude={"v", "partition"}))
