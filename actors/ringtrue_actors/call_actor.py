"""The actor of one call: a task that takes chunks from a mailbox and plays them into a session."""

import asyncio
import logging
import time
from collections import deque
from typing import NamedTuple, NoReturn, Protocol

from ringtrue.batching import InferenceClients
from ringtrue.engine.checkpoint import pack_checkpoint, pack_tombstone
from ringtrue.engine.coverage import Loss
from ringtrue.engine.session import CallSession, OpenCall, PartitionTime
from ringtrue.wire.chunk import Chunk
from ringtrue_actors.admission import Load, LoadMeter
from ringtrue_actors.logs import current_call
from ringtrue_actors.store.partition import Changes, PendingEvent

logger = logging.getLogger(__name__)

_MESSAGES_A_TURN = 8  # then others get a turn: a full mailbox must not starve the lease renewal
_UNSAVED_MS = 5000  # longer than a window, so that steady speech is saved between windows


class Message(NamedTuple):
    chunk: Chunk | None
    """With none, the message only tells the time."""

    now: PartitionTime
    before: PartitionTime
    """A replay from here would bring the message again."""

    size: int = 0
    """The room that it takes in the partition's inbox."""


class Owner(Protocol):
    """What an actor needs of its partition's owner."""

    changes: Changes
    """What the next commit will write."""

    def commit_soon(self) -> None: ...

    def note_turn(self, size: int, deadline: int | None) -> None:
        """Note that messages of this size were played, and when the call must be told the time."""


class CallActor:
    """Plays one call. It saves its own state into the next commit, so no commit waits for it."""

    def __init__(self, session: CallSession, inference: InferenceClients, owner: Owner) -> None:
        self.session = session
        self._inference = inference
        self._owner = owner
        self._mailbox: deque[Message] = deque()  # a message stays in it while it is played
        self._has_mail = asyncio.Event()
        self._meter = LoadMeter()
        self._unsaved_after: PartitionTime | None = None
        self._last_chunk_id: str | None = None
        self._played_at = time.monotonic()
        self._saved_speech = 0

    @property
    def playing(self) -> Message | None:
        """The oldest message that has not been played to its end."""
        return self._mailbox[0] if self._mailbox else None

    @property
    def replay_from(self) -> PartitionTime | None:
        """How far the partition's cursor may go. None if all that the call was told is saved."""
        return self._unsaved_after or (self._mailbox[0].before if self._mailbox else None)

    def load(self, now: PartitionTime) -> Load:
        stream = self.session.stream
        if not (stream and stream.is_scoring) or self.session.shed:
            return Load()
        if not self._mailbox:
            return self._meter.at(now)
        # A late call counts until its end has been read. Then the calls after it take its place.
        newest = self._mailbox[-1].chunk
        return Load() if newest and newest.end else self._meter.latest

    def tell(self, message: Message) -> None:
        self._mailbox.append(message)
        self._has_mail.set()

    def save_if_quiet(self, seconds: float) -> None:
        """Save the call if it has had nothing to play for this long."""
        is_quiet = not self._mailbox and time.monotonic() - self._played_at >= seconds
        if is_quiet and self._unsaved_after:
            self._save()

    async def run(self) -> NoReturn:
        current_call.set(self.session.key)
        while True:
            await self._has_mail.wait()
            await self._take_turn()
            if self._mailbox:
                await asyncio.sleep(0)
            else:
                self._has_mail.clear()

    async def _take_turn(self) -> None:
        session, size = self.session, 0
        for _ in range(min(len(self._mailbox), _MESSAGES_A_TURN)):
            message, was_open = self._mailbox[0], session.open
            if not await self._play(message):
                # It may have failed before it took this chunk. If not, the chunk is a repeat.
                await self._play(message)
            self._mailbox.popleft()
            size += message.size
            self._unsaved_after = self._unsaved_after or message.before
            if message.chunk:
                self._last_chunk_id = message.now.entry_id
            if session.events or session.rejections or session.open is not was_open:
                self._report(message.now, was_open)
        self._played_at = time.monotonic()
        self._meter.note(session.stream, message.now)
        # Just after a window, a checkpoint holds almost no speech, and is a tenth of the size.
        is_small = self._speech_in_past_windows() > self._saved_speech
        unsaved_ms = message.now.clock - (self._unsaved_after or message.now).clock
        if is_small or unsaved_ms >= _UNSAVED_MS:
            self._save()
        self._owner.note_turn(size, session.deadline)

    async def _play(self, message: Message) -> bool:
        """Return whether the engine did its work. If it fails, the call is deferred."""
        session, chunk, now = self.session, message.chunk, message.now
        try:
            await self._inference.run(
                session.deliver(chunk, now) if chunk else session.advance(now)
            )
        except Exception:
            # Raising would fail the partition, and again on every replay.
            logger.exception("The engine failed")
            session.lose(Loss.ENGINE_FAILED)
            return False
        return True

    def _report(self, now: PartitionTime, was_open: OpenCall | None) -> None:
        """Have what the session has produced committed at once, with the state that follows."""
        session, changes = self.session, self._owner.changes
        if session.open and session.open is not was_open:
            changes.openings.append((session.key, now.entry_id))
        origin = was_open.origin if was_open else now.entry_id
        for event in session.events:
            changes.events.append(PendingEvent(event, now, origin))
            if event.event == "closed":  # any further events are of a call that this entry opened
                origin = now.entry_id
        changes.rejections += [rejection.of(now.entry_id) for rejection in session.rejections]
        session.events.clear()
        session.rejections.clear()
        self._save()
        self._owner.commit_soon()

    def _save(self) -> None:
        """Put the call's state into the next commit. It must not be in the middle of a message."""
        session, changes = self.session, self._owner.changes
        changes.checkpoints[session.key] = pack_checkpoint(session.open) if session.open else None
        if session.tombstone and not session.open:
            changes.tombstones[session.key] = pack_tombstone(session.tombstone)
        if self._last_chunk_id:
            changes.marks[session.key] = self._last_chunk_id
        self._unsaved_after, self._saved_speech = None, self._speech_in_past_windows()

    def _speech_in_past_windows(self) -> int:
        return stream.window.earlier if (stream := self.session.stream) else 0
