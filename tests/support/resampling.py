"""The resampler's filter, as SciPy applies it."""

import numpy as np
from scipy.signal import upfirdn

from ringtrue.audio.pcm import to_floats, to_pcm
from ringtrue.audio.polyphase import design


def by_scipy(samples, rate, target, kind):
    lowpass = design(rate, target)
    filtered = upfirdn(lowpass.taps, to_floats(samples).astype(kind), lowpass.up, lowpass.down)
    return filtered[lowpass.delay :][: -(-len(samples) * lowpass.up // lowpass.down)]


def as_released(samples, rate, target=16_000):
    """The samples that version 0.1.0 made. It summed in float32, so a few are one step off."""
    return to_pcm(by_scipy(samples, rate, target, np.float32))
