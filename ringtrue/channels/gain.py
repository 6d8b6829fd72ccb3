"""A quieter line, or a louder one that clips at full scale."""

from numpy.random import Generator
from pydantic import Field

from ringtrue.audio.pcm import Pcm, to_floats, to_pcm
from ringtrue.channels.stage import Number, Stage


class Gain(Stage):
    name = "gain"

    db: Number = Field(ge=-100, le=100, description="decibels from -100 to 100")

    def apply(self, samples: Pcm, rate: int, rng: Generator) -> tuple[Pcm, int]:
        return to_pcm(to_floats(samples) * 10 ** (self.db / 20)), rate
