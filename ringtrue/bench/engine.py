"""Times the whole engine on one core, from packed chunks to packed events, for many calls."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgpack
import numpy as np

from ringtrue.audio import g711
from ringtrue.audio.frontend import AudioFrontend, SpeechGate
from ringtrue.audio.pcm import SAMPLE_RATE, Pcm, no_samples
from ringtrue.audio.resample import resample
from ringtrue.backbones.protocol import Backbone, Request, Scored
from ringtrue.channels import parse_channel
from ringtrue.engine.checkpoint import pack_checkpoint
from ringtrue.engine.config import EngineConfig
from ringtrue.engine.session import CallSession, OpenCall, PartitionTime, Timeouts
from ringtrue.engine.work import Work, run_together
from ringtrue.errors import RingtrueError
from ringtrue.recordings.sides import read_mono
from ringtrue.wire import FIELD
from ringtrue.wire.chunk import CallKey
from ringtrue.wire.entry import read_entry

_Entry = dict[bytes, bytes]

_TURN_MS = 100
_TURNS_A_CHECKPOINT = 40
_STAGGER_TURNS = 30  # calls begin over a window's length, so that they are not all scored at once

_FACTOR = 10

_SPEAKERPHONE = "room:rt60=0.4,drr=3+gain:db=-15"
_ECHO_DELAY = g711.RATE // 5

_PROMPTS = Path("/usr/share/asterisk/sounds/en_US_f_Allison")


class PlayTotals(NamedTuple):
    audio_seconds: float
    speech_seconds: float
    """The speech that was scored. A call that is found to be a spoof is listened to no further."""

    core_seconds: float
    backbone_seconds: float
    largest_call_bytes: int


@dataclass(frozen=True)
class EngineRates:
    """The whole engine's speed, in seconds of audio for each second of one core."""

    calls: int
    call_seconds: int
    speech: float
    backbone_share: float
    line_noise: float
    digital_silence: float
    echo: float
    """The caller's side holds only an echo of the other side, which is sent with it."""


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
    speech: bytes, engine: EngineConfig, backbone: Backbone, calls: int, seconds: int
) -> EngineRates:
    noise = np.random.default_rng(0).normal(0, 100, 10 * g711.RATE).astype(np.int16)
    play(speech, engine, backbone, 2, 4)  # the first run is slow
    spoken, noisy, silent = (
        play(audio, engine, backbone, calls, seconds)
        for audio in (speech, g711.encode(noise, "mulaw"), g711.encode(0 * noise, "mulaw"))
    )
    echoed = play(
        _echo_of(speech, noise // 10), engine, backbone, calls, seconds, other_side=speech
    )
    return EngineRates(
        calls=calls,
        call_seconds=seconds,
        speech=spoken.speech_seconds / spoken.core_seconds,
        backbone_share=spoken.backbone_seconds / spoken.core_seconds,
        line_noise=noisy.audio_seconds / noisy.core_seconds,
        digital_silence=silent.audio_seconds / silent.core_seconds,
        echo=echoed.audio_seconds / echoed.core_seconds,
    )


def _echo_of(played: bytes, hiss: Pcm) -> bytes:
    echo, _ = parse_channel(_SPEAKERPHONE).apply(g711.decode(played, "mulaw"), g711.RATE, seed=0)
    return g711.encode(np.roll(echo, _ECHO_DELAY) + np.resize(hiss, len(echo)), "mulaw")


def play(
    audio: bytes,
    engine: EngineConfig,
    backbone: Backbone,
    calls: int,
    seconds: int,
    chunk_ms: int = 100,
    other_side: bytes = b"",
) -> PlayTotals:
    """Play calls through the engine. Each begins at another place in `audio`, which is looped.

    Any `other_side` is as long as `audio`, and goes with it.
    """
    size, timed = seconds * g711.RATE, _Timed(backbone)
    looped = [side * (2 + size // len(audio)) for side in (audio, other_side)]
    turns: defaultdict[int, defaultdict[CallSession, list[_Entry]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for call in range(calls):
        session = CallSession(CallKey(str(call)), engine, Timeouts())
        start, first_turn = call * len(audio) // calls, call * _STAGGER_TURNS // calls
        heard, played = (side[start : start + size] for side in looped)
        for seq, entry in enumerate(_entries(session.key, heard, chunk_ms, played)):
            turns[first_turn + seq * chunk_ms // _TURN_MS][session].append(entry)
    began, speech_seconds, largest = time.thread_time(), 0.0, 0
    for turn, due in sorted(turns.items()):
        now = PartitionTime(f"{turn * _TURN_MS}-0", turn * _TURN_MS)
        run_together([_deliver(session, entries, now) for session, entries in due.items()], timed)
        for session in due:
            while session.events:
                (event := session.events.pop()).pack()
                speech_seconds += event.speech_seconds * (event.event == "closed")
            if session.open and turn % _TURNS_A_CHECKPOINT == 0:
                largest = max(largest, _size_of(session.open))
    spent = time.thread_time() - began
    return PlayTotals(calls * seconds, speech_seconds, spent, timed.seconds, largest)


def _entries(key: CallKey, audio: bytes, chunk_ms: int, other_side: bytes) -> Iterator[_Entry]:
    size = g711.RATE * chunk_ms // 1000
    for seq, at in enumerate(range(0, len(audio), size)):
        chunk = {"call_id": key.call_id, "seq": seq, "audio": audio[at : at + size]}
        chunk |= {"encoding": "mulaw", "sample_rate": g711.RATE, "end": at + size >= len(audio)}
        if other_side:
            chunk["other_side"] = other_side[at : at + size]
        yield {FIELD: msgpack.packb(chunk)}


def _deliver(session: CallSession, entries: Sequence[_Entry], now: PartitionTime) -> Work[None]:
    for chunk in filter(None, (read_entry(entry).chunk for entry in entries)):
        yield from session.deliver(chunk, now)


def _size_of(call: OpenCall) -> int:
    """Return the bytes in a call's checkpoint, and in the features that it leaves out."""
    features = call.stream.window.features if call.stream else ()
    return len(pack_checkpoint(call)) + sum(each.nbytes for each in features)


@dataclass(frozen=True)
class Size:
    calls: int
    call_seconds: int
    speech: float
    """Seconds a core-second."""

    largest_call_kb: float
    """A call's state and its cached features."""


def measure_growth(
    speech: bytes, engine: EngineConfig, backbone: Backbone, calls: int, seconds: int
) -> Iterator[Size]:
    for count, length in ((calls, seconds), (calls, _FACTOR * seconds), (_FACTOR * calls, seconds)):
        played = play(speech, engine, backbone, count, length)
        rate = played.speech_seconds / played.core_seconds
        yield Size(count, length, rate, played.largest_call_bytes / 1000)


def default_recordings() -> tuple[Path, ...]:
    return tuple(sorted(_PROMPTS.glob("demo-[cei]*.wav")))


@cache
def unbroken_speech(files: tuple[Path, ...]) -> bytes:
    """Cut the pauses out of recordings, to make the costliest caller there can be, as µ-law."""
    files = files or default_recordings()
    if not files:
        raise RingtrueError("Install asterisk-core-sounds-en-wav, or give recordings as --speech.")
    blocks = [no_samples()]
    for samples, rate in map(read_mono, files):
        blocks += AudioFrontend(SpeechGate()).speech_of([samples], rate)
    speech = resample(np.concatenate(blocks), SAMPLE_RATE, g711.RATE)
    if len(speech) < g711.RATE:
        raise RingtrueError("The recordings hold less than a second of speech.")
    return g711.encode(speech, "mulaw")
