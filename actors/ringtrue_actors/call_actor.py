"""The actor of one call: a task with a mailbox, which drives the engine and awaits its scores."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NamedTuple, NoReturn

from ringtrue.audio.vad import Sounding
from ringtrue.backbones.protocol import Request, Result
from ringtrue.decision.checkpoint import CLOSURE, OPEN_LINE
from ringtrue.decision.line import Line, Moment, OpenLine
from ringtrue.decision.work import Done, Work, advance
from ringtrue.wire.chunk import Chunk
from ringtrue.wire.event import Reason
from ringtrue_actors.load import Load, LoadMeter
from ringtrue_actors.logs import current_call
from ringtrue_actors.sounder import Sounder
from ringtrue_actors.store.partition import Caused, Changes

logger = logging.getLogger(__name__)

Score = Callable[[Request], Awaitable[Result]]

_UNBROKEN_LETTERS = 8  # then others get a turn: a full mailbox must not starve the lease renewal


class Networks(NamedTuple):
    """What the calls of one decider share."""

    score: Score
    sounder: Sounder


class CallActor:
    def __init__(self, line: Line, networks: Networks) -> None:
        self.line = line
        self._networks = networks
        self._mailbox: asyncio.Queue[tuple[Chunk | None, Moment]] = asyncio.Queue()
        self._changes = Changes()
        self._meter = LoadMeter()

    def load(self, now: Moment) -> Load:
        call = self.line.open.call if self.line.open else None
        return self._meter.at(now) if call and call.evidence and not self.line.shed else Load()

    def tell(self, chunk: Chunk | None, now: Moment) -> None:
        """Deliver a chunk or, with none, only the time."""
        self._mailbox.put_nowait((chunk, now))

    async def caught_up(self) -> None:
        await self._mailbox.join()

    @property
    def has_news(self) -> bool:
        return bool(self._changes.events or self._changes.openings or self._changes.rejections)

    def hand_over(self, changes: Changes) -> None:
        """Add this call's news and its checkpoint to a commit. The actor must have caught up."""
        line = self.line
        changes.events += self._changes.events
        changes.openings += self._changes.openings
        changes.rejections += self._changes.rejections
        changes.checkpoints[line.key] = OPEN_LINE.pack(line.open) if line.open else None
        if line.closure and not line.open:
            changes.closures[line.key] = CLOSURE.pack(line.closure)
        self._changes = Changes()

    async def run(self) -> NoReturn:
        current_call.set(self.line.key)
        unbroken = 0
        while True:
            chunk, now = await self._mailbox.get()
            was_open = self.line.open
            work = self.line.deliver(chunk, now) if chunk else self.line.advance(now)
            try:
                await self._drive(work)
            except Exception:
                # Raising would fail the partition, and again on every replay.
                logger.exception("The engine failed")
                self.line.defer(Reason.INTERNAL_ERROR)
            self._collect(now, was_open)
            self._mailbox.task_done()
            unbroken = 0 if self._mailbox.empty() else (unbroken + 1) % _UNBROKEN_LETTERS
            if not unbroken:
                self._meter.note(self.line, now)
                if not self._mailbox.empty():
                    await asyncio.sleep(0)

    async def _drive(self, work: Work[None]) -> None:
        step = advance(work)
        while not isinstance(step, Done):
            if isinstance(step, Sounding):
                await self._networks.sounder.answer(step)
                step = advance(work)
            else:
                step = advance(work, await self._networks.score(step))

    def _collect(self, now: Moment, was_open: OpenLine | None) -> None:
        line, changes = self.line, self._changes
        if line.open and line.open is not was_open:
            changes.openings.append((line.key, now.entry_id))
        origin = was_open.origin if was_open else now.entry_id
        for event in line.events:
            changes.events.append(Caused(event, now, origin))
            if event.event == "closed":  # any more are of a call that this entry opened
                origin = now.entry_id
        changes.rejections += [rejection.of(now.entry_id) for rejection in line.rejections]
        line.events.clear()
        line.rejections.clear()
