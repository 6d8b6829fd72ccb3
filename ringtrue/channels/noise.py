"""White noise, at a ratio to the mean power of the whole recording."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ringtrue.audio.pcm import Pcm, to_floats, to_pcm
from ringtrue.channels.stage import Number, Stage


class Noise(Stage):
    name = "noise"

    snr: Number = Field(default=20, ge=-20, le=100, description="decibels from -20 to 100")

    def apply(self, samples: Pcm, rate: int, rng: Generator) -> tuple[Pcm, int]:
        if not samples.size:
            return samples, rate
        speech = to_floats(samples)
        deviation = np.sqrt(np.mean(speech**2)) * 10 ** (-self.snr / 20)
        return to_pcm(speech + deviation * rng.standard_normal(len(speech), np.float32)), rate
