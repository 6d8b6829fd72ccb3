"""Band filters, and the uneven response of a microphone."""

from functools import lru_cache
from typing import Self

import numpy as np
import scipy
from numpy.random import Generator
from pydantic import Field, model_validator

from ringtrue.channels.stage import Effect, Number, Signal, at_level, rms

_STOPBAND_DB = 85
_TRANSITION_HZ = 100
_KNOTS_HZ = (0, 100, 200, 400, 800, 1600, 3000, 5000, 8000, 16_000)
_EQ_RINGING = 0.05  # seconds


class _BandFilter(Effect):
    low: Number = Field(default=300, ge=0, description="hertz, or 0 to keep all the bass")
    high: Number = Field(default=3400, ge=1, description="hertz, above low")

    @model_validator(mode="after")
    def _has_a_passband(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low={self.low:g} is not below high={self.high:g}; widen the band")
        return self


class Band(_BandFilter):
    """A recursive Butterworth filter, which shifts phases as an analogue one does."""

    name = "band"

    order: int = Field(default=4, ge=1, le=16, description="a whole number from 1 to 16")

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        if self.low >= rate / 2:
            return np.zeros_like(audio)
        for corner, kind in ((self.low, "highpass"), (self.high, "lowpass")):
            if 0 < corner < rate / 2:
                audio = scipy.signal.sosfilt(_butterworth(self.order, corner, kind, rate), audio)
        return audio


class Steep(_BandFilter):
    """A linear-phase brick wall."""

    name = "steep"

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        if self.low >= rate / 2:
            return np.zeros_like(audio)
        if not self.low and self.high >= rate / 2:
            return audio
        return np.asarray(
            scipy.signal.fftconvolve(audio, _brick_wall(self.low, self.high, rate), "same")
        )


class Eq(Effect):
    """A random smooth frequency response, at the same overall level."""

    name = "eq"

    db: Number = Field(default=4, ge=0, le=20, description="a deviation from 0 to 20 decibels")

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        size = scipy.fft.next_fast_len(len(audio) + round(_EQ_RINGING * rate), real=True)
        knots = rng.normal(0, self.db, len(_KNOTS_HZ))
        gains = 10 ** (np.interp(scipy.fft.rfftfreq(size, 1 / rate), _KNOTS_HZ, knots) / 20)
        coloured = scipy.fft.irfft(scipy.fft.rfft(audio, size) * gains.astype(np.float32), size)
        return at_level(coloured[: len(audio)], rms(audio))


@lru_cache(maxsize=1024)
def _butterworth(order: int, corner: float, kind: str, rate: int) -> Signal:
    return np.asarray(scipy.signal.butter(order, corner, kind, fs=rate, output="sos"))


@lru_cache(maxsize=256)
def _brick_wall(low: float, high: float, rate: int) -> Signal:
    count, beta = scipy.signal.kaiserord(_STOPBAND_DB, _TRANSITION_HZ / (rate / 2))
    edges = [edge for edge in (low, high) if 0 < edge < rate / 2]
    taps = scipy.signal.firwin(
        count | 1, edges, window=("kaiser", beta), pass_zero=not low, fs=rate
    )
    return np.asarray(taps, np.float32)
