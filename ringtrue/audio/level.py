"""Brings speech to one level, since a backbone would otherwise score the line's gain."""

import numpy as np

from ringtrue.audio.pcm import Floats

SPAN = 24_000
"""The gain is set by the first 1.5 s, so that it holds for every longer prefix."""

_TARGET_RMS = 10 ** (-16 / 20)  # the median for speech in ASVspoof 2019 LA train
_FLOOR_RMS = 1e-5


def levelled(speech: Floats) -> Floats:
    rms = float(np.sqrt(np.mean(np.square(speech[:SPAN], dtype=np.float64))))
    return speech * np.float32(_TARGET_RMS / max(rms, _FLOOR_RMS))
