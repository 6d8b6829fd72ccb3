"""From chunks of any size and rate to fixed blocks of gated speech."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ringtrue.audio.gate import SpeechGate
from ringtrue.audio.pcm import SAMPLE_RATE, Pcm, no_samples
from ringtrue.audio.resample import Resampler
from ringtrue.audio.vad import FRAME
from ringtrue.stored import StoredPcm

# All that follows sees the same blocks however the audio was cut, so it cannot depend on the cuts.
BLOCK = 4 * FRAME


@dataclass
class Listener:
    gate: SpeechGate | None
    resampler: Resampler = field(default_factory=lambda: Resampler(SAMPLE_RATE))
    pending: StoredPcm = field(default_factory=no_samples)
    heard: int = 0
    """Samples at 16 kHz up to the end of the latest block."""

    def hear(self, samples: Pcm, rate: int) -> Iterator[Pcm]:
        """Yield the speech, often none, in each block that `samples` complete."""
        if rate != self.resampler.rate:
            self._queue(self.resampler.flush())
            self.resampler = Resampler(rate)
        self._queue(self.resampler.push(samples, at_least=BLOCK - len(self.pending)))
        while len(self.pending) >= BLOCK:
            yield self._next_block()

    def finish(self) -> Iterator[Pcm]:
        """Yield the speech in what is left when the audio ends."""
        self._queue(self.resampler.flush())
        while len(self.pending):
            yield self._next_block()

    def hear_all(self, chunks: Iterable[Pcm], rate: int) -> Iterator[Pcm]:
        for chunk in chunks:
            yield from self.hear(chunk, rate)
        yield from self.finish()

    def _queue(self, samples: Pcm) -> None:
        if len(samples):
            self.pending = np.concatenate([self.pending, samples])

    def _next_block(self) -> Pcm:
        block, self.pending = self.pending[:BLOCK], self.pending[BLOCK:]
        self.heard += len(block)
        return self.gate.speech_in(block) if self.gate else block
