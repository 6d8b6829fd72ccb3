"""The classic telephone line: 8 kHz, companded to a byte a sample."""

from typing import ClassVar

from numpy.random import Generator

from ringtrue.audio import g711
from ringtrue.audio.pcm import Pcm
from ringtrue.audio.resample import resample
from ringtrue.channels.stage import Stage


class _G711(Stage):
    name: ClassVar[g711.Law]

    def apply(self, samples: Pcm, rate: int, rng: Generator) -> tuple[Pcm, int]:
        sent = g711.encode(resample(samples, rate, g711.RATE), self.name)
        return g711.decode(sent, self.name), g711.RATE


class MuLaw(_G711):
    name = "mulaw"
    aliases = ("g711", "ulaw")


class ALaw(_G711):
    name = "alaw"
