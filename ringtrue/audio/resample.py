"""Streaming resampling whose whole state is a short tail of raw input.

The result is the same to the bit however the input is cut, so a resampler can be stored and
restored between any two chunks.
"""

from dataclasses import dataclass

import numpy as np

from ringtrue.audio.pcm import SAMPLE, SAMPLE_RATE, Pcm, no_samples
from ringtrue.audio.polyphase import design


@dataclass
class Resampler:
    rate: int
    target: int = SAMPLE_RATE
    tail: bytes = b""
    """Little-endian samples. Bytes are quicker to join than arrays, and most chunks only join."""

    tail_start: int = 0
    produced: int = 0

    def push(self, samples: Pcm) -> Pcm:
        """Return the output that `samples` complete."""
        if self.rate == self.target:
            return samples
        return self.take(self.add(samples))

    def flush(self) -> Pcm:
        """Return the rest of the output, as if silence followed."""
        return self.take(self.add(no_samples()) + design(self.rate, self.target).delay)

    def add(self, samples: Pcm) -> int:
        """Hold more input, and return how much output is ready. At first that is less than none."""
        self.tail += samples.astype(SAMPLE, copy=False).tobytes()
        lowpass, added = design(self.rate, self.target), self.tail_start + len(self.tail) // 2
        return -(-added * lowpass.up // lowpass.down) - lowpass.delay - self.produced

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
        if (keep_from := (self.produced - delay) // up * down) > 0:
            self.tail, self.tail_start = self.tail[2 * (keep_from - self.tail_start) :], keep_from
        return output


def resample(samples: Pcm, rate: int, target: int = SAMPLE_RATE) -> Pcm:
    resampler = Resampler(rate, target)
    return np.concatenate([resampler.push(samples), resampler.flush()])
