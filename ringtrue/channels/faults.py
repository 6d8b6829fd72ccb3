"""What broken equipment and wrong settings do to speech."""

import numpy as np
import scipy
from numpy.random import Generator
from pydantic import Field

from ringtrue.audio.pcm import Pcm
from ringtrue.audio.resample import resample
from ringtrue.channels.stage import Effect, Number, Signal, Stage


class Speed(Stage):
    """Audio that is stored at the wrong rate. No other stage changes the duration."""

    name = "speed"

    factor: Number = Field(default=2, ge=0.125, le=8, description="a factor from 0.125 to 8")

    def apply(self, samples: Pcm, rate: int, rng: Generator) -> tuple[Pcm, int]:
        return resample(samples, round(rate * self.factor), rate), rate


class Shift(Effect):
    """Every frequency moves by the same amount, as on a mistuned single-sideband link."""

    name = "shift"

    hz: Number = Field(default=200, ge=-2000, le=2000, description="hertz from -2000 to 2000")

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        size = scipy.fft.next_fast_len(len(audio), real=True)
        shifted = scipy.fft.rfftfreq(size, 1 / rate) + self.hz
        # What leaves the band is dropped, or it would fold back in.
        sideband = scipy.fft.rfft(audio, size) * ((shifted >= 0) & (shifted <= rate / 2))
        analytic = 2 * scipy.fft.ifft(sideband, size)[: len(audio)]
        return np.asarray((analytic * np.exp(1j * _phases(self.hz, len(audio), rate))).real)


class Bits(Effect):
    """Coarse linear quantisation, with the recording's peak as full scale."""

    name = "bits"

    depth: int = Field(default=4, ge=2, le=16, description="a whole number from 2 to 16")

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        step = float(np.abs(audio).max() or 1) / (2 ** (self.depth - 1) - 1)
        return np.asarray(np.rint(audio / step) * step)


class Tremolo(Effect):
    """A level that dips by `depth`, `hz` times a second."""

    name = "tremolo"

    hz: Number = Field(default=20, gt=0, le=1000, description="hertz, above 0 and up to 1000")
    depth: Number = Field(default=0.9, ge=0, le=1, description="a share from 0 to 1")

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        dips = (1 - np.cos(_phases(self.hz, len(audio), rate))) / 2
        return np.asarray(audio * (1 - self.depth * dips))


class Alias(Stage):
    """Sample and hold at a lower rate, with no filter before or after."""

    name = "alias"

    rate: int = Field(default=4000, ge=500, le=48_000, description="hertz from 500 to 48000")

    def apply(self, samples: Pcm, rate: int, rng: Generator) -> tuple[Pcm, int]:
        ticks = np.arange(len(samples)) * self.rate // rate
        return samples[-(-ticks * rate // self.rate)], rate


def _phases(hz: float, length: int, rate: int) -> Signal:
    return np.arange(length) * (2 * np.pi * hz / rate)
