"""Audio files as 16-bit samples, a second at a time, with their sides kept apart."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Self

import av
import numpy as np

from ringtrue.audio.frames import read_frames
from ringtrue.audio.pcm import Pcm, to_pcm
from ringtrue.audio.resample import Resampler
from ringtrue.errors import RingtrueError
from ringtrue.wire.chunk import MAX_RATE, MIN_RATE

_MAX_FILE_RATE = 768_000
_MAX_FLOAT = 8.0  # lossy codecs and hot mixes overshoot 1.0, but not by this much


class AudioFile:
    """An open recording. Faults are raised as `RingtrueError`, on opening or while reading."""

    def __init__(self, path: str | Path) -> None:
        self._frames = read_frames(Path(path))
        # Headers can be wrong about rate and layout (HE-AAC's are by design); a frame is not.
        first = next(self._frames)
        if not MIN_RATE <= first.rate <= _MAX_FILE_RATE:
            self.close()
            raise RingtrueError(
                f"the sample rate is {first.rate} Hz; "
                f"give a recording made at {MIN_RATE} to {_MAX_FILE_RATE} Hz"
            )
        self.rate: int = min(first.rate, MAX_RATE)
        self.channels: int = first.layout.nb_channels
        self._blocks: Iterator[Pcm] = map(_to_block, _by_the_second(chain([first], self._frames)))
        if first.rate > MAX_RATE:
            resamplers = [Resampler(first.rate, MAX_RATE) for _ in range(self.channels)]
            self._blocks = _resampled(self._blocks, resamplers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._frames.close()

    def blocks(self) -> Iterator[Pcm]:
        """Yield the file, once, as arrays of shape (channels, n) of about a second each."""
        return (block for block in self._blocks if block.size)


def _by_the_second(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    fifo = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # the FIFO would insist on timestamps that start at zero
        fifo.write(frame)
        yield from fifo.read_many(frame.rate)
    if rest := fifo.read():
        yield rest


def _to_block(frame: av.AudioFrame) -> Pcm:
    samples = frame.to_ndarray()
    if frame.format.is_packed:
        samples = samples.reshape(-1, frame.layout.nb_channels).T
    if samples.dtype == np.int16:
        return np.ascontiguousarray(samples, np.int16)
    if samples.dtype.kind == "f":
        floats = samples
        if not np.abs(floats).max() <= _MAX_FLOAT:  # NaN fails the comparison too
            raise RingtrueError(
                "the file holds float samples that are NaN or far outside -1 to 1; "
                "scale them to that range, or export it as 16-bit"
            )
    else:
        limits = np.iinfo(samples.dtype.name)
        floats = (samples - float(limits.min)) / 2 ** (limits.bits - 1) - 1
    return to_pcm(np.ascontiguousarray(floats, np.float32))


def _resampled(blocks: Iterator[Pcm], resamplers: list[Resampler]) -> Iterator[Pcm]:
    for block in blocks:
        yield np.stack([each.push(side) for each, side in zip(resamplers, block, strict=True)])
    yield np.stack([each.flush() for each in resamplers])
