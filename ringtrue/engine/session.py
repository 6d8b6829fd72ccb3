"""Turns the chunks that arrive under one call's ids into an ordered stream of audio.

A session puts chunks in order, waits a little for late ones, and closes the call when it ends or
goes idle. It reads the time off Redis's entry ids, so a replay waits, gives up and closes at
exactly the points where the first run did.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from ringtrue.audio.frontend import Decoder
from ringtrue.engine.config import EngineConfig
from ringtrue.engine.coverage import ChunkLosses, Loss, reason_not_to_decode, reason_to_skip
from ringtrue.engine.policy import Decision
from ringtrue.engine.score_log import ScoreLog
from ringtrue.engine.stream import StreamCore, StreamState
from ringtrue.engine.work import Work
from ringtrue.wire.chunk import MAX_AHEAD_SECONDS, MAX_AUDIO_BYTES, CallKey, Chunk, Meta
from ringtrue.wire.entry import Rejection, unix_ms_of
from ringtrue.wire.event import Event, Reason, Verdict

STAYS_CLOSED_MS = 3_600_000
_PAST_ANY_SEQ = 1 << 32
_MAX_HELD_CHUNKS = 1024
_MAX_HELD_BYTES = 4 * MAX_AUDIO_BYTES


@dataclass(frozen=True)
class Timeouts:
    reorder_ms: int = 200
    idle_ms: int = 600_000
    ahead_ms: int = 1000 * MAX_AHEAD_SECONDS
    """How far ahead of real time a call's audio may run."""


class PartitionTime(NamedTuple):
    """The time at one entry of a partition's stream."""

    entry_id: str
    clock: int
    """Milliseconds that the partition has been running, outages left out."""

    @property
    def unix_ms(self) -> int:
        return unix_ms_of(self.entry_id)


class Admission(Enum):
    """What the cluster has room to do for a new call."""

    LISTEN = auto()
    DEFER = auto()
    CLOSE = auto()


class _Held(NamedTuple):
    chunk: Chunk
    until: int

    @property
    def size(self) -> int:
        return len(self.chunk.audio or b"") + len(self.chunk.other_side)


_seq_of = attrgetter("chunk.seq")


@dataclass
class ReorderBuffer:
    """Releases chunks in order. It drops repeats, and skips a missing chunk after a wait."""

    next_seq: int = 0
    held: list[_Held] = field(default_factory=list)

    @property
    def deadline(self) -> int | None:
        """When the wait for a missing chunk runs out."""
        return min((held.until for held in self.held), default=None)

    def add(self, chunk: Chunk, wait_until: int) -> bool:
        """Take the chunk and return true, unless it is a repeat."""
        seq, held = chunk.seq, self.held
        at = bisect_left(held, seq, key=_seq_of)
        if seq < self.next_seq or (at < len(held) and held[at].chunk.seq == seq):
            return False
        held.insert(at, _Held(chunk, wait_until))
        return True

    def release(self, now: int) -> tuple[Chunk, int] | None:
        """Return the next chunk if it is due, with the number of chunks lost just before it."""
        if not self.held:
            return None
        chunk = self.held[0].chunk
        lost = chunk.seq - self.next_seq
        if lost and not self._gives_up(now):
            return None
        del self.held[0]
        self.next_seq += lost + 1
        return chunk, lost

    def _gives_up(self, now: int) -> bool:
        return (
            any(held.until <= now for held in self.held)
            or len(self.held) > _MAX_HELD_CHUNKS
            or sum(held.size for held in self.held) > _MAX_HELD_BYTES
        )


@dataclass
class OpenCall:
    """All that a checkpoint holds."""

    origin: str
    """The id of the call's first entry."""

    idle_at: int
    reorder: ReorderBuffer
    decoder: Decoder = field(default_factory=Decoder)
    stream: StreamState | None = None
    """It is None until the first chunk is released, since that names the calibration."""

    is_promised_more: bool = False
    has_ended: bool = False
    """Its last chunk has been released. It is still open only if the engine failed on that."""

    losses: ChunkLosses = field(default_factory=ChunkLosses)

    @cached_property
    def opened_unix_ms(self) -> int:
        return unix_ms_of(self.origin)

    def may_be_due(self, now: PartitionTime) -> bool:
        """Whether the time alone may play a chunk, or close the call."""
        return bool(self.reorder.held) or self.has_ended or self.idle_at <= now.clock


@dataclass(frozen=True)
class Tombstone:
    """Records how a call closed, so that a late or repeated chunk does not open it again."""

    unix_ms: int
    next_seq: int
    is_final: bool
    """If false, the call closed for being idle, and more audio starts a new call."""


@dataclass(frozen=True)
class SpoofRecord:
    p_spoof: float | None
    speech_seconds: float
    backbone: str
    calibration: str


@dataclass(frozen=True)
class CheckpointHeader:
    """The part of a checkpoint that every version can read, as an upgrade's older cluster must."""

    origin: str
    next_seq: int
    revision: int
    meta: Meta | None
    spoof: SpoofRecord | None


class CallSession:
    """Holds at most one open call, and the tombstone of the last one with the same ids."""

    def __init__(
        self,
        key: CallKey,
        engine: EngineConfig,
        timeouts: Timeouts,
        admit: Callable[[], Admission] = lambda: Admission.LISTEN,
        new_log: Callable[[], ScoreLog | None] = lambda: None,
    ) -> None:
        self.key = key
        self.open: OpenCall | None = None
        self.tombstone: Tombstone | None = None
        self.events: list[Event] = []
        self.rejections: list[Rejection] = []
        self.shed = False
        """Set this to have the open call deferred as overloaded, if it sends any more audio."""

        self._admit = admit
        self._new_log = new_log
        self._engine = engine
        self._timeouts = timeouts

    @property
    def stream(self) -> StreamState | None:
        return self.open.stream if self.open else None

    @property
    def deadline(self) -> int | None:
        """When `advance` must be called, even if nothing arrives."""
        if self.open is None:
            return None
        if self.open.has_ended:
            return 0
        missing = self.open.reorder.deadline
        return self.open.idle_at if missing is None else missing

    def deliver(self, chunk: Chunk, now: PartitionTime) -> Work[None]:
        """Take a chunk, and play all that is then in order."""
        if self.open and self.open.may_be_due(now):
            yield from self.advance(now)
        call = self.open or self._reopen(chunk, now)
        if call is None:
            return
        call.idle_at = now.clock + (chunk.next_within_ms or self._timeouts.idle_ms)
        call.is_promised_more = bool(chunk.next_within_ms)
        if not call.reorder.add(chunk, now.clock + self._timeouts.reorder_ms):
            loss = call.losses.dropped(chunk, now.clock)
            if call.stream:
                self.lose(loss)
        yield from self.advance(now)

    def advance(self, now: PartitionTime) -> Work[None]:
        """Play the chunks that are due, and close the call if it has ended or gone idle."""
        if (call := self.open) is None:
            return
        while not call.has_ended and (released := call.reorder.release(now.clock)):
            chunk, lost_before = released
            call.has_ended = bool(chunk.end)
            admission = Admission.LISTEN if call.stream else self._admit()
            yield from self._play(call, chunk, lost_before, now, admission)
            if admission is Admission.CLOSE:
                yield from self._cut_off(call, now)
                return
        if call.has_ended:
            yield from self._close(call, now, is_final=True)
            for held in call.reorder.held:
                self._reject(held.chunk)
        elif call.idle_at <= now.clock and not call.reorder.held:
            if call.is_promised_more:
                self.lose(Loss.SENDER_VANISHED)
                yield from self._cut_off(call, now)
            else:
                self.lose(Loss.CUT_SHORT)
                yield from self._close(call, now, is_final=False)

    def lose(self, loss: Loss | None) -> None:
        if self.open:
            self._core(self.open).lose(loss)

    def resume(self, stored: OpenCall) -> None:
        self.open = stored
        if stored.stream:
            StreamCore.resume(self._engine, stored.stream, self.events)

    def resume_from_header(self, now: PartitionTime, header: CheckpointHeader | None) -> None:
        """Go on with a call whose checkpoint cannot be read. A `spoof` stands; all else defers."""
        origin, next_seq = (header.origin, header.next_seq) if header else (now.entry_id, 0)
        self.open = OpenCall(origin, now.clock + self._timeouts.idle_ms, ReorderBuffer(next_seq))
        state = self._core(self.open).state
        if header:
            state.revision, state.meta = header.revision, header.meta
        if header and (spoof := header.spoof):
            state.announced = (Verdict.SPOOF, Reason.CONFIDENT)
            state.stop_listening(Decision(*state.announced, spoof.p_spoof, spoof.speech_seconds))
            state.provenance = replace(
                state.provenance, backbone=spoof.backbone, calibration=spoof.calibration
            )
        self.lose(Loss.ENGINE_FAILED)

    def _reopen(self, chunk: Chunk, now: PartitionTime) -> OpenCall | None:
        """Open a call for the chunk, unless it belongs to the one that has closed."""
        first_seq = 0
        closed = self.tombstone
        if closed and now.unix_ms - closed.unix_ms < STAYS_CLOSED_MS:
            is_repeat = chunk.seq < closed.next_seq
            if closed.next_seq == _PAST_ANY_SEQ:  # it was cut off: the hour runs from its end
                next_seq = chunk.seq + 1 if chunk.end else _PAST_ANY_SEQ
                self.tombstone = Tombstone(now.unix_ms, next_seq, is_final=True)
            if closed.is_final:
                if not is_repeat:
                    self._reject(chunk)
                return None
            if chunk.end and not chunk.audio:  # the late end of the call that closed idle
                return None
            # After an idle close, a sender either counts on or starts again from 0.
            first_seq = 0 if is_repeat else closed.next_seq
        idle_at = now.clock + self._timeouts.idle_ms
        self.open = OpenCall(now.entry_id, idle_at, ReorderBuffer(first_seq))
        return self.open

    def _play(
        self,
        call: OpenCall,
        chunk: Chunk,
        lost_before: int,
        now: PartitionTime,
        admission: Admission,
    ) -> Work[None]:
        stream = self._core(call, chunk.calibration)
        state = stream.state
        if state.meta is None:
            state.meta = chunk.meta
        state.sends_progress |= chunk.progress
        lost_chunks, lost_seconds = call.losses.measure(chunk, lost_before, state.timeline.seconds)
        state.coverage.lost_chunks += lost_chunks
        if admission is not Admission.LISTEN:
            stream.lose(Loss.OVERLOADED)
        if lost_seconds:
            loss = state.coverage.gap(lost_seconds, state.timeline.received_seconds)
            # With these chunks, Redis may have lost a `bonafide` that a receiver still holds.
            # Only a stretch's first gap and the one too many count, or a bad line would flood it.
            if lost_before and (loss or len(state.coverage.recent_gaps) == 1):
                stream.repeat_deferral()
            stream.lose(loss)
        encoding, rate, decoder = chunk.encoding, chunk.sample_rate, call.decoder
        if fault := reason_not_to_decode(chunk, lost_before, splits_samples=decoder.splits_samples):
            stream.lose(fault)
        if (chunk.audio or chunk.other_side) and encoding and rate and not fault:
            samples = decoder.decode(chunk.audio or b"", encoding)
            other_side = Decoder().decode(chunk.other_side, encoding) if chunk.other_side else None
            audio_ms = 1000 * (state.timeline.received_seconds + len(samples) / rate)
            ahead_ms = audio_ms - (now.unix_ms - call.opened_unix_ms)
            if skip := reason_to_skip(ahead_ms, self._timeouts.ahead_ms, is_shed=self.shed):
                stream.lose(skip)
            yield from stream.push(samples, rate, chunk.offset_ms, other_side)
        elif chunk.offset_ms is not None:
            state.timeline.add(0, state.timeline.rate, chunk.offset_ms)

    def _cut_off(self, call: OpenCall, now: PartitionTime) -> Work[None]:
        """Close a call whose sender may go on. All that follows is dropped as a repeat."""
        call.reorder.next_seq = _PAST_ANY_SEQ
        yield from self._close(call, now, is_final=True)

    def _close(self, call: OpenCall, now: PartitionTime, *, is_final: bool) -> Work[None]:
        yield from self._core(call).end()
        self.open, self.shed = None, False
        self.tombstone = Tombstone(now.unix_ms, call.reorder.next_seq, is_final)

    def _core(self, call: OpenCall, calibration: str | None = None) -> StreamCore:
        """Return the call's stream, which is started on first use."""
        if call.stream:
            return StreamCore(self._engine, call.stream, self.events)
        core = StreamCore.start(
            self._engine,
            self.key,
            self.events,
            origin=call.origin,
            calibration=calibration,
            log=self._new_log(),
        )
        call.stream = core.state
        return core

    def _reject(self, chunk: Chunk) -> None:
        rejection = Rejection(
            cause="call_closed",
            detail=f"chunk {chunk.seq} follows the call's end: give a new call a new stream_id",
            call_id=chunk.call_id,
            stream_id=chunk.stream_id,
            size=len(chunk.audio or b""),
        )
        self.rejections.append(rejection)
