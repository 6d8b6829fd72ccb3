"""From a prefix at 16 kHz to the fixed windows that a model takes."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.signal import resample_poly

from ringtrue.audio.pcm import SAMPLE_RATE, Floats
from ringtrue.backbones.padding import tile_pad
from ringtrue.errors import RingtrueError

STEP = SAMPLE_RATE // 2
MIN_SECONDS, MAX_SECONDS = 0.25, 30

_MIN_REACH = 2 * SAMPLE_RATE  # the default rule needs two steps at or after 1.5 s


@dataclass(frozen=True)
class Framing:
    length: int
    """The model's window, in samples at the model's rate."""

    rate: int

    @classmethod
    def of(cls, seconds: float | None, rate: int) -> Self:
        if seconds is None:
            raise RingtrueError(
                "The model's window is not given. Add the seconds of audio that it was trained "
                "on to --backbone, as in ,window=4."
            )
        if not MIN_SECONDS <= seconds <= MAX_SECONDS:
            raise RingtrueError(
                f"The model's window is {seconds:g} s, and must be {MIN_SECONDS} to {MAX_SECONDS}. "
                "Give window= in seconds, for a model that takes raw audio."
            )
        return cls(round(seconds * rate), rate)

    @property
    def span(self) -> int:
        """The model's window, in samples at 16 kHz."""
        return round(self.length * SAMPLE_RATE / self.rate)

    @property
    def steps(self) -> tuple[int, ...]:
        reach = self.span * math.ceil(_MIN_REACH / self.span)
        return (*range(STEP, reach, STEP), reach)

    def windows(self, prefix: Floats) -> list[Floats]:
        """Windows that cover the prefix. The last overlaps its neighbour rather than be padded."""
        span = self.span
        last = max(0, len(prefix) - span)
        starts = (*range(0, last, span), last)
        return [self._resampled(tile_pad(prefix[start : start + span], span)) for start in starts]

    def _resampled(self, window: Floats) -> Floats:
        if self.rate == SAMPLE_RATE:
            return window
        # Not the engine's resampler, whose 16 bits would clip levelled speech.
        resampled = resample_poly(window, self.rate, SAMPLE_RATE).astype(np.float32)
        return np.resize(resampled, self.length)  # rounding may leave it a sample or two off
