"""From chunks of any size and rate to fixed blocks of gated speech."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from ringtrue.audio.gate import SpeechGate
from ringtrue.audio.pcm import SAMPLE_RATE, Pcm, no_samples
from ringtrue.audio.resample import Resampler
from ringtrue.audio.silero import FRAME
from ringtrue.audio.vad import Sounding, sound_out
from ringtrue.stored import StoredPcm

# All that follows sees the same blocks however the audio was cut, so it cannot depend on the cuts.
BLOCK = 4 * FRAME
_SLICE_SECONDS = 2


@dataclass
class Listener:
    gate: SpeechGate | None
    resampler: Resampler = field(default_factory=lambda: Resampler(SAMPLE_RATE))
    pending: StoredPcm = field(default_factory=no_samples)
    heard: int = 0
    """Samples at 16 kHz up to the end of the latest block."""

    def hear(self, samples: Pcm, rate: int) -> Iterator[Pcm | Sounding]:
        """Yield the speech, often none, in each block that `samples` complete.

        A sounding among them must be answered before the next is asked for.
        """
        if rate != self.resampler.rate:
            self._queue(self.resampler.flush())
            self.resampler = Resampler(rate)
        # A slice at a time, so that little is done between one sounding and the next.
        size = _SLICE_SECONDS * rate
        for start in range(0, len(samples) or 1, size):
            self._queue(
                self.resampler.push(samples[start : start + size], BLOCK - len(self.pending))
            )
            if len(self.pending) >= BLOCK:
                yield from self._take(len(self.pending) // BLOCK * BLOCK)

    def finish(self) -> Iterator[Pcm | Sounding]:
        """The same for what is left when the audio ends."""
        self._queue(self.resampler.flush())
        if len(self.pending):
            yield from self._take(len(self.pending))

    def hear_all(self, chunks: Iterable[Pcm], rate: int) -> Iterator[Pcm]:
        heard = (each for chunk in chunks for each in self.hear(chunk, rate))
        for each in chain(heard, self.finish()):
            if isinstance(each, Sounding):
                sound_out([each])
            else:
                yield each

    def _queue(self, samples: Pcm) -> None:
        if len(samples):
            self.pending = np.concatenate([self.pending, samples])

    def _take(self, end: int) -> Iterator[Pcm | Sounding]:
        blocks = [self.pending[at : at + BLOCK] for at in range(0, end, BLOCK)]
        self.pending, lengths = self.pending[end:], map(len, blocks)
        for each in self.gate.speech_in(blocks) if self.gate else blocks:
            if not isinstance(each, Sounding):
                self.heard += next(lengths)
            yield each
