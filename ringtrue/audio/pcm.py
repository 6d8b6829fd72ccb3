"""The two forms that samples take: 16-bit on the wire and at rest, floats into a network."""

from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Pcm: TypeAlias = NDArray[np.int16]
Floats: TypeAlias = NDArray[np.float32]
Levels: TypeAlias = NDArray[np.uint8]
"""A spectrogram, in steps of half a decibel."""

SAMPLE_RATE = 16_000
"""The rate of all audio past the resampler."""

SAMPLE = np.dtype("<i2")
"""A sample as bytes."""

FULL_SCALE = 32_768

SILENCE_PEAK = 16
"""The most that digital silence reaches: −66 dB. A-law has no zero, and dither is not sound."""

_STEP = np.float32(1 / FULL_SCALE)
_SILENT_SAMPLES = {
    level.to_bytes(2, "little", signed=True) for level in range(-SILENCE_PEAK, SILENCE_PEAK + 1)
}


@cache
def no_samples() -> Pcm:
    return np.zeros(0, np.int16)


def to_floats(pcm: Pcm) -> Floats:
    return pcm.astype(np.float32) * _STEP


def to_pcm(floats: NDArray[np.floating]) -> Pcm:
    pcm: Pcm = np.rint(floats * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
    return pcm


def is_digital_silence(pcm: Pcm) -> bool:
    # `argmax` takes a fraction of the time of `max` on so few samples.
    return pcm.item(pcm.argmax()) <= SILENCE_PEAK and pcm.item(pcm.argmin()) >= -SILENCE_PEAK


def is_constant_silence(data: bytes) -> bool:
    """Whether these samples are digital silence, and all alike."""
    # Bytes that equal themselves shifted by a sample hold only one value.
    return data[:2] in _SILENT_SAMPLES and data.startswith(data[2:])
