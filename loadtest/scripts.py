"""What the callers say, and what the bare engine makes of it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ringtrue.audio import g711
from ringtrue.audio.gate import SpeechGate
from ringtrue.audio.listener import Listener
from ringtrue.audio.resample import resample
from ringtrue.audio.sides import read_mono
from ringtrue.backbones.protocol import Backbone
from ringtrue.decision.call import Call
from ringtrue.decision.detector import Detector
from ringtrue.decision.work import run
from ringtrue.errors import RingtrueError
from ringtrue.wire.chunk import CallKey
from ringtrue.wire.event import Event

RATE = g711.RATE

_PROMPTS = Path("/usr/share/asterisk/sounds/en_US_f_Allison")
_DISTINCT = 6


@dataclass(frozen=True)
class Script:
    audio: bytes
    """In µ-law, a byte a sample."""

    closed: Event
    """As an undisturbed engine ends the call."""

    core_seconds: float
    """What that took, from bytes to events."""

    @property
    def seconds(self) -> float:
        return len(self.audio) / RATE


@cache
def unbroken_speech(files: tuple[Path, ...]) -> bytes:
    """The recordings with their pauses cut out: a caller who costs the most that one can."""
    files = files or tuple(sorted(_PROMPTS.glob("demo-[cei]*.wav")))
    if not files:
        raise RingtrueError("Install asterisk-core-sounds-en-wav, or give recordings as --speech.")
    blocks = [np.zeros(0, np.int16)]
    for samples, rate in map(read_mono, files):
        blocks += Listener(SpeechGate()).hear_all([samples], rate)
    speech = resample(np.concatenate(blocks), 16_000, RATE)
    if len(speech) < RATE:
        raise RingtrueError("The recordings hold less than a second of speech.")
    return g711.encode(speech, "mulaw")


def write_scripts(
    speech: bytes, seconds: float, detector: Detector, backbone: Backbone
) -> list[Script]:
    size = round(seconds * RATE)
    looped = speech * (2 + size // len(speech))
    starts = range(0, len(speech), -(-len(speech) // _DISTINCT))
    _rehearse(looped[: 4 * RATE], detector, backbone)  # the first run is slow
    return [_rehearse(looped[start : start + size], detector, backbone) for start in starts]


def bare_calls_a_core(scripts: Sequence[Script]) -> float:
    return sum(each.seconds for each in scripts) / sum(each.core_seconds for each in scripts)


def _rehearse(audio: bytes, detector: Detector, backbone: Backbone) -> Script:
    events: list[Event] = []
    began, call = time.thread_time(), Call.start(detector, CallKey("rehearsal"), events)
    for start in range(0, len(audio), RATE // 10):
        run(call.hear(g711.decode(audio[start : start + RATE // 10], "mulaw"), RATE), backbone)
    run(call.end(), backbone)
    return Script(audio, events[-1], time.thread_time() - began)
