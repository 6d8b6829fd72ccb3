"""Feeds a recording to the Python API: `python -m loadtest.feeds WAY FILE`."""

import asyncio
import sys
import wave
from collections.abc import Iterator

from ringtrue import Detector

_RATE = 8000
_FRAME_BYTES = 2 * _RATE // 50
_CALL_BYTES = 2 * _RATE * 10


def in_frames(detector: Detector, audio: bytes, size: int = _FRAME_BYTES) -> None:
    stream = detector.stream(encoding="pcm16", sample_rate=_RATE)
    for frame in _cut(audio, size):
        stream.push(frame)
    stream.end()


def at_once(detector: Detector, audio: bytes) -> None:
    in_frames(detector, audio, len(audio))


def as_short_calls(detector: Detector, audio: bytes) -> None:
    for call in _cut(audio, _CALL_BYTES):
        in_frames(detector, call)


def async_in_frames(detector: Detector, audio: bytes, size: int | None = None) -> None:
    async def feed(call: bytes) -> None:
        stream = detector.async_stream(encoding="pcm16", sample_rate=_RATE)
        for frame in _cut(call, _FRAME_BYTES):
            await stream.push(frame)
        await stream.end()

    async def feed_all() -> None:
        await asyncio.gather(*map(feed, _cut(audio, size or len(audio))))

    asyncio.run(feed_all())


def async_as_short_calls(detector: Detector, audio: bytes) -> None:
    async_in_frames(detector, audio, _CALL_BYTES)


def _cut(audio: bytes, size: int) -> Iterator[bytes]:
    return (audio[at : at + size] for at in range(0, len(audio), size))


if __name__ == "__main__":
    way, path = sys.argv[1:]
    with Detector() as loaded, wave.open(path) as file:
        if way == "whole_file":
            loaded.detect(path)
        else:
            globals()[way](loaded, file.readframes(file.getnframes()))
