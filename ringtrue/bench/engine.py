"""The whole engine on one core: from packed µ-law chunks to packed events, many calls at once."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgpack
import numpy as np

from ringtrue.audio import g711
from ringtrue.backbones.protocol import Backbone, Request, Scored
from ringtrue.decision.checkpoint import OPEN_LINE
from ringtrue.decision.detector import Detector
from ringtrue.decision.line import Line, Moment, OpenLine, Waits
from ringtrue.decision.work import Work, run_together
from ringtrue.wire import FIELD
from ringtrue.wire.chunk import CallKey
from ringtrue.wire.entry import read_entry

_Entry = dict[bytes, bytes]

_TURN_MS = 100
_TURNS_A_CHECKPOINT = 20
_STAGGER_TURNS = 30  # calls begin over a window's length, so that they are not all scored at once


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


def play(
    audio: bytes,
    detector: Detector,
    backbone: Backbone,
    calls: int,
    seconds: int,
    chunk_ms: int = 100,
) -> Played:
    """Each call begins at another place in `audio`, which is looped."""
    size, timed = seconds * g711.RATE, _Timed(backbone)
    looped = audio * (2 + size // len(audio))
    turns: defaultdict[int, defaultdict[Line, list[_Entry]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for call in range(calls):
        line, start = Line(CallKey(str(call)), detector, Waits()), call * len(audio) // calls
        for seq, entry in enumerate(_entries(line.key, looped[start : start + size], chunk_ms)):
            turns[call * _STAGGER_TURNS // calls + seq * chunk_ms // _TURN_MS][line].append(entry)
    began, speech_seconds, largest = time.thread_time(), 0.0, 0
    for turn, due in sorted(turns.items()):
        now = Moment(f"{turn * _TURN_MS}-0", turn * _TURN_MS)
        run_together([_deliver(line, entries, now) for line, entries in due.items()], timed)
        for line in due:
            while line.events:
                (event := line.events.pop()).pack()
                speech_seconds += event.speech_seconds * (event.event == "closed")
            if line.open and turn % _TURNS_A_CHECKPOINT == 0:
                largest = max(largest, _size_of(line.open))
    spent = time.thread_time() - began
    return Played(calls * seconds, speech_seconds, spent, timed.seconds, largest)


def _entries(key: CallKey, audio: bytes, chunk_ms: int) -> Iterator[_Entry]:
    size = g711.RATE * chunk_ms // 1000
    for seq, at in enumerate(range(0, len(audio), size)):
        chunk = {"call_id": key.call_id, "seq": seq, "audio": audio[at : at + size]}
        chunk |= {"encoding": "mulaw", "sample_rate": g711.RATE, "end": at + size >= len(audio)}
        yield {FIELD: msgpack.packb(chunk)}


def _deliver(line: Line, entries: Sequence[_Entry], now: Moment) -> Work[None]:
    for chunk in filter(None, (read_entry(entry).chunk for entry in entries)):
        yield from line.deliver(chunk, now)


def _size_of(line: OpenLine) -> int:
    """Its checkpoint, and the features that a checkpoint leaves out."""
    evidence = line.call.evidence if line.call else None
    features = evidence.prefix.features if evidence else ()
    return len(OPEN_LINE.pack(line)) + sum(each.nbytes for each in features)
