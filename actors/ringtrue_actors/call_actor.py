"""The actor of one call: a task with a mailbox, which drives the engine and awaits its scores."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NoReturn

from ringtrue.backbones.protocol import Request, Result
from ringtrue.decision.checkpoint import CLOSURE, OPEN_LINE
from ringtrue.decision.line import Line, Moment
from ringtrue.decision.work import Work, advance
from ringtrue.wire.chunk import Chunk
from ringtrue.wire.event import Reason
from ringtrue_actors.load import LoadMeter
from ringtrue_actors.logs import current_call
from ringtrue_actors.store.partition import Caused, Changes

logger = logging.getLogger(__name__)

Score = Callable[[Request], Awaitable[Result]]

# Gating more audio than this in one go would hold up every other call on the event loop.
_INLINE_BYTES = 16_000
_UNBROKEN_BYTES = 1000  # then others get a turn: a full mailbox must not starve the lease renewal


class CallActor:
    def __init__(self, line: Line, score: Score) -> None:
        self.line = line
        self._score = score
        self._mailbox: asyncio.Queue[tuple[Chunk | None, Moment]] = asyncio.Queue()
        self._changes = Changes()
        self._meter = LoadMeter()

    def load(self, now: Moment) -> float:
        """What the call costs, where one that never stops speaking costs 1."""
        call = self.line.open and self.line.open.call
        return self._meter.at(now) if call and call.evidence and not self.line.shed else 0.0

    def tell(self, chunk: Chunk | None, now: Moment) -> None:
        """Deliver a chunk or, with none, only the time."""
        self._mailbox.put_nowait((chunk, now))

    async def caught_up(self) -> None:
        await self._mailbox.join()

    @property
    def has_news(self) -> bool:
        return bool(self._changes.events or self._changes.rejections)

    def hand_over(self, changes: Changes) -> None:
        """Add this call's news and its checkpoint to a commit. The actor must have caught up."""
        line = self.line
        changes.events += self._changes.events
        changes.rejections += self._changes.rejections
        changes.checkpoints[line.key] = OPEN_LINE.pack(line.open) if line.open else None
        if line.closure and not line.open:
            changes.closures[line.key] = CLOSURE.pack(line.closure)
        self._changes = Changes()

    async def run(self) -> NoReturn:
        current_call.set(self.line.key)
        unbroken_bytes = 0
        while True:
            chunk, now = await self._mailbox.get()
            work = self.line.deliver(chunk, now) if chunk else self.line.advance(now)
            size = len(chunk.audio or b"") if chunk else 0
            try:
                await self._drive(work, bulky=size > _INLINE_BYTES)
            except Exception:
                # Raising would fail the partition, and again on every replay.
                logger.exception("The engine failed")
                self.line.defer(Reason.INTERNAL_ERROR)
            self._collect(now)
            self._mailbox.task_done()
            unbroken_bytes += size
            if self._mailbox.empty() or unbroken_bytes > _UNBROKEN_BYTES:
                unbroken_bytes = 0
                self._meter.note(self.line, now)
                if not self._mailbox.empty():
                    await asyncio.sleep(0)

    async def _drive(self, work: Work[None], bulky: bool) -> None:
        result = None
        while True:
            step = (
                await asyncio.to_thread(advance, work, result) if bulky else advance(work, result)
            )
            if not isinstance(step, Request):
                return
            result = await self._score(step)

    def _collect(self, now: Moment) -> None:
        line = self.line
        if not (line.events or line.rejections):
            return
        self._changes.events += [Caused(event, now) for event in line.events]
        self._changes.rejections += [rejection.of(now.entry_id) for rejection in line.rejections]
        line.events.clear()
        line.rejections.clear()
