"""A chain of stages."""

from dataclasses import dataclass

import numpy as np

from ringtrue.audio.pcm import Pcm
from ringtrue.channels.stage import Stage

CLEAN = "clean"


@dataclass(frozen=True)
class Channel:
    stages: tuple[Stage, ...] = ()

    def apply(self, samples: Pcm, rate: int, seed: int) -> tuple[Pcm, int]:
        """Return what the far end hears, and its rate. The same seed loses the same packets."""
        rngs = np.random.default_rng(seed % 2**64).spawn(len(self.stages))
        for stage, rng in zip(self.stages, rngs, strict=True):
            samples, rate = stage.apply(samples, rate, rng)
        return samples, rate

    def __str__(self) -> str:
        return "+".join(map(str, self.stages)) or CLEAN
