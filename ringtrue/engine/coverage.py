"""Decides what audio that went unheard costs a call.

A fraudster could speak in any stretch that was not scored. So there is one rule for every way in:

    A stream is never `bonafide` again once more than 2 s of any 10 s have gone unheard,
    or once it has been cut off with no orderly end. A `spoof` stands whatever is lost.

Speech that arrives but may be our own echo, being faint or mixed with our sound, has the same
tolerance. Honest callers cause it too, so it lapses once 2 s of later speech have been scored.

`Loss` lists the ways in which audio is lost, and `RULES` what each costs the call. The rest of this
file decides when one of them has happened. `StreamCore.lose` applies the result.

Whoever supplies the audio reports what is missing from it. So a gateway's parser decides what is a
gap, and whether that gap is silence or loss, but never what a loss does to the verdict.
"""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

from ringtrue.engine.policy import Decision
from ringtrue.wire.chunk import Chunk
from ringtrue.wire.event import Reason, Verdict

TOLERATED_SECONDS = 2.0
"""This much may go unheard in any one stretch. By default, no verdict rests on less speech."""

STRETCH_SECONDS = 10.0

_SLOTS_A_SECOND = 10  # gaps within one slot are remembered as one, which bounds their number
_REPORTED_CHUNK_MS = 100  # a loss that the sender reports counts as chunks of this length


class Consequence(Enum):
    WITHHOLD_BONAFIDE = auto()
    """The stream listens on and may still say `spoof`, but never `bonafide`."""

    STOP = auto()
    """The stream stops listening, and the call is deferred."""

    SKIP = auto()
    """The stream stops to save work, and counts the rest of the call in `skipped_seconds`."""


class Loss(Enum):
    TOO_MUCH_UNHEARD = "more than the tolerated share of a stretch went unheard"
    CUT_SHORT = "the audio stops with no orderly end, or lacks a part of unknown length"
    DROPPED_AS_REPEATS = "live audio is being dropped, since its sender started counting again"
    GATE_CHANGED = "speech that waited to be scored had passed another gate than the one now used"
    UNUSABLE_CHUNK = "a chunk was rejected, or its sender says that audio was lost"
    MISALIGNED = "a chunk is missing, and the sender cuts samples in two"
    SENDER_VANISHED = "a promised chunk never came, though the caller may still be talking"
    ABANDONED = "the program that feeds the stream says that the rest of the call goes unheard"
    BACKBONE_FAILED = "the backbone gave no score"
    ENGINE_FAILED = "the engine raised an exception, or a checkpoint could not be read"
    OVERLOADED = "the cluster has no room for the call"
    TOO_FAST = "the audio runs too far ahead of real time"


RULES = {
    Loss.TOO_MUCH_UNHEARD: (Consequence.WITHHOLD_BONAFIDE, Reason.BAD_AUDIO),
    Loss.CUT_SHORT: (Consequence.WITHHOLD_BONAFIDE, Reason.BAD_AUDIO),
    Loss.DROPPED_AS_REPEATS: (Consequence.WITHHOLD_BONAFIDE, Reason.BAD_AUDIO),
    Loss.GATE_CHANGED: (Consequence.WITHHOLD_BONAFIDE, Reason.MODEL_CHANGED),
    Loss.UNUSABLE_CHUNK: (Consequence.STOP, Reason.BAD_AUDIO),
    Loss.MISALIGNED: (Consequence.STOP, Reason.BAD_AUDIO),
    Loss.SENDER_VANISHED: (Consequence.STOP, Reason.BAD_AUDIO),
    Loss.ABANDONED: (Consequence.STOP, Reason.BAD_AUDIO),
    Loss.BACKBONE_FAILED: (Consequence.STOP, Reason.MODEL_ERROR),
    Loss.ENGINE_FAILED: (Consequence.STOP, Reason.INTERNAL_ERROR),
    Loss.OVERLOADED: (Consequence.SKIP, Reason.OVERLOADED),
    Loss.TOO_FAST: (Consequence.SKIP, Reason.TOO_FAST),
}


@dataclass
class Coverage:
    """What one stream has not heard."""

    lost_chunks: int = 0
    lost_seconds: float = 0.0
    recent_gaps: list[tuple[int, float]] = field(default_factory=list)
    """The slot of the heard audio in which each gap lies, and the gap's seconds."""

    unjudged_seconds: float = 0.0
    """Speech that could not be scored. Only speech that can, and not silence, wears it off."""

    speech_needed: float = 0.0
    """There is no `bonafide` until the call's scored speech has reached this many seconds."""

    reason_to_withhold: Reason | None = None
    skipping_since: float | None = None

    def record(self, loss: Loss, received_seconds: float) -> Reason | None:
        """Note a loss. Return the reason to defer the call with, if listening must stop."""
        consequence, reason = RULES[loss]
        if consequence is Consequence.WITHHOLD_BONAFIDE:
            # The first reason stands, unless the gate has changed since.
            if not self.reason_to_withhold or loss is Loss.GATE_CHANGED:
                self.reason_to_withhold = reason
            return None
        if consequence is Consequence.SKIP:
            self.skipping_since = received_seconds
        return reason

    def gap(self, seconds: float, received_seconds: float) -> Loss | None:
        """Judge audio that never came, and that follows `received_seconds` of audio that did."""
        self.lost_seconds += seconds
        # Gaps that exceed the tolerance share a stretch if less than this was heard between them.
        reach = (STRETCH_SECONDS - TOLERATED_SECONDS) * _SLOTS_A_SECOND
        slot = round(received_seconds * _SLOTS_A_SECOND, 3)
        gaps = {at: length for at, length in self.recent_gaps if slot - at < reach}
        gaps[math.ceil(slot)] = gaps.get(math.ceil(slot), 0.0) + seconds
        self.recent_gaps = list(gaps.items())
        return Loss.TOO_MUCH_UNHEARD if round(sum(gaps.values()), 6) > TOLERATED_SECONDS else None

    def note_speech(self, judged: float, unjudged: float, earlier: float) -> None:
        """Note a block's seconds of speech, which follow `earlier` ones that could be judged."""
        worn_off = judged * TOLERATED_SECONDS / (STRETCH_SECONDS - TOLERATED_SECONDS)
        self.unjudged_seconds = max(0.0, self.unjudged_seconds - worn_off) + unjudged
        if self.unjudged_seconds > TOLERATED_SECONDS:
            self.unjudged_seconds = TOLERATED_SECONDS
            self.speech_needed = earlier + TOLERATED_SECONDS

    def count_speech_from(self, seconds: float) -> None:
        """Follow a stream whose evidence starts again, with this much speech in hand."""
        self.speech_needed = min(self.speech_needed, seconds + TOLERATED_SECONDS)

    def limit(self, decision: Decision) -> Decision:
        """Return as much of the policy's decision as may be announced."""
        if self.reason_to_withhold and decision.verdict == Verdict.BONAFIDE:
            return decision.deferred(self.reason_to_withhold)
        lacks_speech = decision.reason in (Reason.NO_SPEECH, Reason.TOO_SHORT)
        if decision.speech_seconds < self.speech_needed and (
            lacks_speech or decision.verdict == Verdict.BONAFIDE
        ):
            return decision.deferred(Reason.POSSIBLE_ECHO)
        return decision

    def skipped_seconds(self, received_seconds: float) -> float:
        return 0.0 if self.skipping_since is None else received_seconds - self.skipping_since


@dataclass
class ChunkLosses:
    """Measures the audio that a call's chunks lack, from their numbers and what they report."""

    chunks_heard: int = 0
    seconds_heard: float = 0.0
    unmeasured_chunks: int = 0
    """Chunks that went missing before any audio had shown how long a chunk is."""

    reported_ms: float = 0.0
    dropping_since: int | None = None
    seconds_dropped: float = 0.0
    last_dropped: int = -1

    def measure(self, chunk: Chunk, lost_before: int, position: float) -> tuple[int, float]:
        """Return the chunks and the seconds that were lost just before the next chunk in order.

        It follows `lost_before` missing ones, and the audio so far ends `position` seconds into
        the call. Unless its offset says otherwise, each missing chunk was an average one.
        """
        if chunk.audio:
            self.chunks_heard += 1
            self.seconds_heard += chunk.seconds
            self.dropping_since = None
        self.unmeasured_chunks += lost_before
        seconds = 0.0
        if self.unmeasured_chunks:
            if (jump := (chunk.offset_ms or 0) / 1000 - position) > 0:
                seconds, self.unmeasured_chunks = jump, 0
            elif self.chunks_heard:
                average = self.seconds_heard / self.chunks_heard
                seconds, self.unmeasured_chunks = self.unmeasured_chunks * average, 0
        if (reported_ms := chunk.lost_ms - self.reported_ms) > 0:
            self.reported_ms += reported_ms
            lost_before += math.ceil(reported_ms / _REPORTED_CHUNK_MS)
            seconds += reported_ms / 1000
        return lost_before, seconds

    def dropped(self, chunk: Chunk, clock: int) -> Loss | None:
        """Judge a chunk whose number was used before.

        True repeats come in a burst. A sender that has started counting again keeps real time.
        """
        if self.dropping_since is None or chunk.seq <= self.last_dropped:
            self.dropping_since, self.seconds_dropped = clock, 0.0
        self.seconds_dropped += chunk.seconds
        self.last_dropped = chunk.seq
        live_seconds = min(self.seconds_dropped, (clock - self.dropping_since) / 1000)
        return Loss.DROPPED_AS_REPEATS if live_seconds > TOLERATED_SECONDS else None


def reason_not_to_decode(chunk: Chunk, lost_before: int, *, splits_samples: bool) -> Loss | None:
    """Judge whether a chunk that follows `lost_before` missing ones holds samples to count."""
    if chunk.unusable:
        return Loss.UNUSABLE_CHUNK
    return Loss.MISALIGNED if lost_before and splits_samples else None


def reason_to_skip(ahead_ms: float, most_ahead_ms: int, *, is_shed: bool) -> Loss | None:
    """Judge whether a chunk's audio is worth the work of hearing it."""
    if is_shed:
        return Loss.OVERLOADED
    return Loss.TOO_FAST if ahead_ms > most_ahead_ms else None
