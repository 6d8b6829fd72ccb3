"""Streaming resampling whose whole state is a short tail of raw input.

The result is the same to the bit however the input is cut, so a resampler can be stored and
restored between any two chunks.
"""

from dataclasses import dataclass, field

import numpy as np

from ringtrue.audio.pcm import SAMPLE_RATE, Pcm, no_samples
from ringtrue.audio.polyphase import Polyphase, design
from ringtrue.audio.stored import StoredPcm


@dataclass
class Resampler:
    rate: int
    target: int = SAMPLE_RATE
    tail: StoredPcm = field(default_factory=no_samples)
    tail_start: int = 0
    produced: int = 0

    def push(self, samples: Pcm) -> Pcm:
        """Return the output that `samples` complete."""
        if self.rate == self.target:
            return samples
        return self.take(self.add(samples))

    def flush(self) -> Pcm:
        """Return the rest of the output, as if silence followed."""
        return self.take(self._owed(design(self.rate, self.target)))

    def add(self, samples: Pcm) -> int:
        """Hold more input, and return how much output is ready to be taken."""
        self.tail = np.concatenate((self.tail, samples))
        lowpass = design(self.rate, self.target)
        return max(0, self._owed(lowpass) - lowpass.delay)

    def take(self, count: int) -> Pcm:
        """Return the next `count` samples of output."""
        if count <= 0:
            return no_samples()
        lowpass = design(self.rate, self.target)
        up, down, delay = lowpass.up, lowpass.down, lowpass.delay
        first = self.produced + delay - self.tail_start * up // down
        output = lowpass.apply(self.tail, first, first + count)
        self.produced += count
        # The tail starts on a multiple of `down`, where the two sample grids meet.
        keep_from = max(0, (self.produced - delay) // up * down)
        self.tail = self.tail[keep_from - self.tail_start :].copy()
        self.tail_start = keep_from
        return output

    def _owed(self, lowpass: Polyphase) -> int:
        """Return how much more output the input so far is worth."""
        return -(-(self.tail_start + len(self.tail)) * lowpass.up // lowpass.down) - self.produced


def resample(samples: Pcm, rate: int, target: int = SAMPLE_RATE) -> Pcm:
    resampler = Resampler(rate, target)
    return np.concatenate([resampler.push(samples), resampler.flush()])
