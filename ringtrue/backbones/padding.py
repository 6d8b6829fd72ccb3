"""Filling a window with less audio than it holds."""

import numpy as np

from ringtrue.audio.pcm import Floats


def tile_pad(prefix: Floats, window: int) -> Floats:
    """A new array of `window` samples: the prefix, repeated end to end and cut."""
    if not 1 <= len(prefix) <= window:
        raise ValueError(f"a prefix holds 1 to {window} samples, not {len(prefix)}")
    return np.resize(np.asarray(prefix, np.float32), window)
