"""Cuts audio of any rate into fixed blocks at 16 kHz, and keeps the other side in step with it."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ringtrue.audio.pcm import SAMPLE_RATE, Pcm, no_samples
from ringtrue.audio.resample import Resampler
from ringtrue.audio.stored import StoredPcm
from ringtrue.audio.vad import FRAME

BLOCK = 4 * FRAME

_MAX_QUEUED_SECONDS = 30


@dataclass
class BlockCutter:
    resampler: Resampler = field(default_factory=lambda: Resampler(SAMPLE_RATE))
    pending: StoredPcm = field(default_factory=no_samples)

    def push(self, samples: Pcm, rate: int) -> list[Pcm]:
        """Return the blocks that `samples` complete."""
        if rate != self.resampler.rate:
            self._queue(self.resampler.flush())
            self.resampler = Resampler(rate)
        if rate == SAMPLE_RATE:
            self._queue(samples.copy())  # the sender may use its array again
        elif (ready := len(self.pending) + self.resampler.add(samples)) >= BLOCK:
            self._queue(self.resampler.take(ready // BLOCK * BLOCK - len(self.pending)))
        return self._take(BLOCK)

    def finish(self) -> list[Pcm]:
        """Return the blocks that are left when the audio ends. The last may be short."""
        self._queue(self.resampler.flush())
        return self._take(1)

    def silent_copy(self) -> Self:
        """Return a cutter that has been given as much audio as this one, but all silence."""
        resampler = replace(self.resampler, tail=bytes(len(self.resampler.tail)))
        return replace(self, resampler=resampler, pending=np.zeros_like(self.pending))

    def _queue(self, samples: Pcm) -> None:
        self.pending = np.concatenate((self.pending, samples)) if len(self.pending) else samples

    def _take(self, least: int) -> list[Pcm]:
        """Return the next blocks, for as long as this many samples are left."""
        blocks = []
        while len(self.pending) >= least:
            blocks.append(self.pending[:BLOCK])
            self.pending = self.pending[BLOCK:]
        return blocks


@dataclass
class OtherSide:
    """What the caller is played. Like a playback buffer, it gives silence when it runs out."""

    cutter: BlockCutter
    queued: StoredPcm = field(default_factory=no_samples)

    def queue(self, samples: Pcm) -> None:
        self.queued = np.concatenate([self.queued, samples])

    def play(self, count: int, rate: int) -> list[Pcm]:
        """Return the blocks that go with the caller's next `count` samples."""
        played = np.zeros(count, np.int16)
        played[: len(self.queued)] = self.queued[:count]
        self.queued = self.queued[count:]
        return self.cutter.push(played, rate)

    def drop_excess(self, rate: int) -> None:
        """Bound the memory of a sender that runs too far ahead, by dropping its oldest audio."""
        self.queued = self.queued[-_MAX_QUEUED_SECONDS * rate :].copy()
