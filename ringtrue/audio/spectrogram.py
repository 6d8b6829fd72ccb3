"""Spectrograms of the telephone band, and how to find one of them inside another.

A room or a codec changes a sound's waveform, but hardly how its spectrum moves. So sounds are
compared by that movement. A level takes one byte, which keeps checkpoints small.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ringtrue.audio.pcm import Floats, Levels, Pcm

HOP = 256
"""16 ms. A frame is two hops long."""

WINDOW = 64
"""The frames that are compared at once: about 1 s."""

BINS = 96
_LOWEST_BIN = 8  # so the bins cover 250 to 3,250 Hz

LEVELS_PER_DB = 2
_FULL_SCALE_LEVEL = 255

# Scaled so that a frame's bins add up to its mean square, with full scale at 1.
_TAPER = np.hanning(2 * HOP + 1)[:-1].astype(np.float32)
_TAPER /= np.float32(32_768 * math.sqrt(HOP * np.square(_TAPER).sum()))
_POWERS: Floats = (10 ** ((np.arange(256) - _FULL_SCALE_LEVEL) / 20)).astype(np.float32)

_MOVEMENT_FRAMES = 2
_DEPTH = 30 * LEVELS_PER_DB  # further below its peak, a frame holds mostly noise
_SOUND_RANGE = 30 * LEVELS_PER_DB  # further below a sound's peak, a frame is a pause
_LEAST_FRAMES = 16


class Match(NamedTuple):
    start: int
    """The frame of the source at which what was heard begins."""

    strength: float
    """The frames' summed correlation, over the root of their number, as chance grows by that."""

    correlations: Floats
    """One for each frame that was heard, and 0 where the source pauses."""


def spectrogram(samples: Pcm) -> Levels:
    """Return a frame of levels for each whole hop after the first."""
    hops = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    frames = np.concatenate([hops[:-1], hops[1:]], axis=1) * _TAPER
    sizes = np.abs(np.fft.rfft(frames)[:, _LOWEST_BIN : _LOWEST_BIN + BINS])
    levels = 20 * LEVELS_PER_DB * np.log10(sizes + math.sqrt(_POWERS[0])) + _FULL_SCALE_LEVEL
    quantised: Levels = np.rint(levels).astype(np.uint8)
    return quantised


def powers(levels: Levels) -> Floats:
    return _POWERS.take(levels)


def flattened(levels: Levels) -> Floats:
    """Raise what lies far below each frame's peak, since noise and codecs fill it in."""
    flat = levels.astype(np.float32)
    np.maximum(flat, flat.max(axis=1, keepdims=True) - _DEPTH, out=flat)
    return flat


def find(heard: Levels, source: Levels, first: int, last: int) -> Match:
    """Return the stretch of `source` most like `heard`, a window, of those that start in range."""
    first = max(0, first)
    source = source[first : last + len(heard)]
    peaks = source.max(axis=1)[_MOVEMENT_FRAMES:]
    is_sound = peaks > int(peaks.max()) - _SOUND_RANGE
    # In halves, since OpenBLAS would share the whole product between threads, which is slower.
    halves = _movement(heard).reshape(2, -1, BINS)
    pairs = (halves @ _movement(source).T).reshape(-1, len(is_sound)) * is_sound
    starts, (row, column) = len(source) - len(heard) + 1, pairs.strides
    diagonals = as_strided(pairs, (starts, len(pairs)), (column, row + column))
    counts = np.convolve(is_sound, np.ones(len(pairs)), "valid")
    strengths = diagonals.sum(axis=1) / np.sqrt(np.maximum(counts, _LEAST_FRAMES))
    start = int(strengths.argmax())
    correlations = np.concatenate([np.zeros(_MOVEMENT_FRAMES, np.float32), diagonals[start]])
    return Match(first + start, float(strengths[start]), correlations)


def _movement(levels: Levels) -> Floats:
    """Return how the shape of each frame has changed, as a vector of length 1."""
    flat = flattened(levels)
    change: Floats = flat[_MOVEMENT_FRAMES:] - flat[:-_MOVEMENT_FRAMES]
    change -= change.sum(axis=1, keepdims=True) / BINS
    change /= np.sqrt(np.einsum("tb,tb->t", change, change) + 1)[:, None]
    return change
