"""Wideband Speex in 20 ms packets, some of which may be lost."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

from ringtrue.audio.pcm import Pcm
from ringtrue.audio.resample import resample
from ringtrue.channels.libspeex import FRAME, RATE, open_link
from ringtrue.channels.loss import LossPercent, lost_packets
from ringtrue.channels.stage import Stage


class Speex(Stage):
    name = "speex"

    q: int = Field(default=4, ge=0, le=10, description="a whole number from 0 to 10")
    loss: LossPercent = 0

    def apply(self, samples: Pcm, rate: int, rng: Generator) -> tuple[Pcm, int]:
        speech = resample(samples, rate, RATE)
        with open_link(self.q) as link:
            delay = link.delay()
            end = delay + len(speech)
            frames = np.pad(speech, (0, delay + -end % FRAME)).reshape(-1, FRAME)
            losses = lost_packets(len(frames), self.loss, rng)
            heard = [link.carry(f, lost=lost) for f, lost in zip(frames, losses, strict=True)]
        return np.concatenate(heard)[delay:end], RATE
