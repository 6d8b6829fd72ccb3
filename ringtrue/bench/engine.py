"""The whole engine on one core: from packed µ-law chunks to packed events, many calls at once."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgpack
import numpy as np

from ringtrue.audio import g711
from ringtrue.backbones.protocol import Backbone, Request, Scored
from ringtrue.bench.timing import one_thread
from ringtrue.decision.checkpoint import OPEN_LINE
from ringtrue.decision.detector import Detector
from ringtrue.decision.line import Line, Moment, Waits
from ringtrue.decision.work import run_together
from ringtrue.wire import FIELD
from ringtrue.wire.chunk import CallKey
from ringtrue.wire.entry import read_entry

_CHUNK_MS = 100
_CHUNK = g711.RATE * _CHUNK_MS // 1000
_TICKS_A_CHECKPOINT = 20
_STAGGER_TICKS = 30  # calls begin over a window's length, so that they are not all scored at once


class Played(NamedTuple):
    audio_seconds: float
    speech_seconds: float
    """That was scored. A call that is found to be a spoof is listened to no further."""

    core_seconds: float
    backbone_seconds: float
    largest_call_bytes: int


@dataclass(frozen=True)
class Engine:
    """Rates are seconds a core-second."""

    calls: int
    call_seconds: int
    speech: float
    backbone_share: float
    line_noise: float
    digital_silence: float


class _Timed:
    def __init__(self, backbone: Backbone) -> None:
        self.spec, self._backbone, self.seconds = backbone.spec, backbone, 0.0

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        self.seconds -= time.thread_time()
        try:
            return self._backbone.score(requests)
        finally:
            self.seconds += time.thread_time()


def measure_engine(
    speech: bytes, detector: Detector, backbone: Backbone, calls: int, seconds: int
) -> Engine:
    noise = np.random.default_rng(0).normal(0, 100, 10 * g711.RATE).astype(np.int16)
    play(speech, detector, backbone, 2, 4)  # the first run is slow
    spoken, noisy, silent = (
        play(audio, detector, backbone, calls, seconds)
        for audio in (speech, g711.encode(noise, "mulaw"), g711.encode(0 * noise, "mulaw"))
    )
    return Engine(
        calls=calls,
        call_seconds=seconds,
        speech=spoken.speech_seconds / spoken.core_seconds,
        backbone_share=spoken.backbone_seconds / spoken.core_seconds,
        line_noise=noisy.audio_seconds / noisy.core_seconds,
        digital_silence=silent.audio_seconds / silent.core_seconds,
    )


def play(audio: bytes, detector: Detector, backbone: Backbone, calls: int, seconds: int) -> Played:
    """Each call begins at another place in `audio`, which is looped."""
    chunks, timed = seconds * 1000 // _CHUNK_MS, _Timed(backbone)
    looped = audio * (2 + chunks * _CHUNK // len(audio))
    lines = [Line(CallKey(str(call)), detector, Waits()) for call in range(calls)]
    spent, speech_seconds, largest = 0.0, 0.0, 0
    with one_thread():
        for tick in range(chunks + _STAGGER_TICKS):
            due = {}
            for call, line in enumerate(lines):
                if 0 <= (seq := tick - call * _STAGGER_TICKS // calls) < chunks:
                    at = call * len(audio) // calls + seq * _CHUNK
                    due[line] = _entry(line, seq, looped[at : at + _CHUNK], seq == chunks - 1)
            began, now = time.thread_time(), Moment(f"{tick * _CHUNK_MS}-0", tick * _CHUNK_MS)
            read = ((line, read_entry(entry).chunk) for line, entry in due.items())
            run_together([line.deliver(chunk, now) for line, chunk in read if chunk], timed)
            for line in due:
                while line.events:
                    (event := line.events.pop()).pack()
                    speech_seconds += event.speech_seconds * (event.event == "closed")
                if line.open and tick % _TICKS_A_CHECKPOINT == 0:
                    largest = max(largest, len(OPEN_LINE.pack(line.open)))
            spent += time.thread_time() - began
    return Played(calls * seconds, speech_seconds, spent, timed.seconds, largest)


def _entry(line: Line, seq: int, audio: bytes, end: bool) -> dict[bytes, bytes]:
    chunk = {"call_id": line.key.call_id, "seq": seq, "audio": audio, "end": end}
    return {FIELD: msgpack.packb(chunk | {"encoding": "mulaw", "sample_rate": g711.RATE})}
