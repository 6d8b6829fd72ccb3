"""What the callers say, and what the bare engine makes of it."""

from dataclasses import dataclass

from ringtrue.audio import g711
from ringtrue.backbones.protocol import Backbone
from ringtrue.bench.engine import play
from ringtrue.decision.call import Call
from ringtrue.decision.detector import Detector
from ringtrue.decision.work import run
from ringtrue.wire.chunk import CallKey
from ringtrue.wire.event import Event

RATE = g711.RATE

_DISTINCT = 6


@dataclass(frozen=True)
class Script:
    audio: bytes
    """In µ-law, a byte a sample."""

    closed: Event
    """As an undisturbed engine ends the call."""


def write_scripts(
    speech: bytes, seconds: float, detector: Detector, backbone: Backbone
) -> list[Script]:
    size = round(seconds * RATE)
    looped = speech * (2 + size // len(speech))
    starts = range(0, len(speech), -(-len(speech) // _DISTINCT))
    return [_rehearse(looped[start : start + size], detector, backbone) for start in starts]


def bare_calls_a_core(
    speech: bytes, seconds: int, detector: Detector, backbone: Backbone, chunk_ms: int = 100
) -> float:
    """As `ringtrue bench` runs the engine: batched over as many calls as a core follows."""
    first = play(speech, detector, backbone, 2, min(seconds, 6))
    calls = max(1, round(first.audio_seconds / first.core_seconds))
    played = play(speech, detector, backbone, min(calls, 50), min(seconds, 15), chunk_ms)
    return played.audio_seconds / played.core_seconds


def _rehearse(audio: bytes, detector: Detector, backbone: Backbone) -> Script:
    events: list[Event] = []
    call = Call.start(detector, CallKey("rehearsal"), events)
    run(call.hear(g711.decode(audio, "mulaw"), RATE), backbone)
    run(call.end(), backbone)
    return Script(audio, events[-1])
