"""Whether ten times the audio, or the calls, takes ten times as long, in as much memory a call."""

from collections.abc import Iterator
from dataclasses import dataclass

from ringtrue.backbones.protocol import Backbone
from ringtrue.bench.engine import play
from ringtrue.decision.detector import Detector

_FACTOR = 10


@dataclass(frozen=True)
class Size:
    calls: int
    call_seconds: int
    speech: float
    """Seconds a core-second."""

    largest_call_kb: float
    """A call's state and its cached features."""


def measure_growth(
    speech: bytes, detector: Detector, backbone: Backbone, calls: int, seconds: int
) -> Iterator[Size]:
    for count, length in ((calls, seconds), (calls, _FACTOR * seconds), (_FACTOR * calls, seconds)):
        played = play(speech, detector, backbone, count, length)
        rate = played.speech_seconds / played.core_seconds
        yield Size(count, length, rate, played.largest_call_bytes / 1000)
