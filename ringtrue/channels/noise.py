"""Sounds that are added to the speech, at a ratio to the mean power of the whole recording."""

from typing import Annotated, Self

import numpy as np
import scipy
from numpy.random import Generator
from pydantic import Field, model_validator

from ringtrue.channels.sounds import Sampled, stretch
from ringtrue.channels.stage import Effect, Number, Signal, at_level, rms

Snr = Annotated[Number, Field(ge=-20, le=100, description="decibels from -20 to 100")]

_FLAT_BELOW_HZ = 50  # or brown noise would be nearly all infrasound
_HARMONICS = 12


class Noise(Sampled):
    name = "noise"

    snr: Snr = 20
    slope: Number = Field(
        default=0, ge=-12, le=12, description="decibels of fall an octave, from -12 to 12"
    )

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        if self.source is not None:
            noise = stretch(self.source, len(audio), rate, rng)
        elif self.slope:
            noise = _sloping(len(audio), self.slope, rate, rng)
        else:
            deviation = np.sqrt(np.mean(audio**2)) * 10 ** (-self.snr / 20)
            return np.asarray(audio + deviation * rng.standard_normal(len(audio), np.float32))
        return _mixed(audio, noise, self.snr)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.slope and self.source is not None:
            raise ValueError("slope= is for made-up noise and from= for recorded noise; keep one")
        return self


class Babble(Sampled):
    """Other people, all equally loud."""

    name = "babble"

    source: str = Field(alias="from", min_length=1, description="the path of a folder of speech")
    snr: Snr = 10
    talkers: int = Field(default=6, ge=1, le=50, description="a whole number from 1 to 50")

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        voices = [stretch(self.source, len(audio), rate, rng) for _ in range(self.talkers)]
        return _mixed(audio, np.sum([at_level(voice, 1) for voice in voices], axis=0), self.snr)


class Hum(Effect):
    """Mains hum, with harmonics of random strength."""

    name = "hum"

    snr: Snr = 20
    hz: Number = Field(default=50, ge=10, le=1000, description="hertz from 10 to 1000")

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        hum = sum(
            rng.uniform(0.3, 1) / number * _tone(number * self.hz, len(audio), rate, rng)
            for number in range(1, _HARMONICS + 1)
        )
        return _mixed(audio, np.asarray(hum), self.snr)


class Whistle(Effect):
    """A steady tone, as of acoustic feedback."""

    name = "whistle"

    hz: Number = Field(default=1000, ge=20, le=20_000, description="hertz from 20 to 20000")
    snr: Snr = 5

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        return _mixed(audio, _tone(self.hz, len(audio), rate, rng), self.snr)


def _mixed(audio: Signal, noise: Signal, snr: float) -> Signal:
    return audio + at_level(noise, rms(audio) * 10 ** (-snr / 20))


def _sloping(length: int, slope: float, rate: int, rng: Generator) -> Signal:
    size = scipy.fft.next_fast_len(length, real=True)
    octaves = np.log2(np.maximum(scipy.fft.rfftfreq(size, 1 / rate) / _FLAT_BELOW_HZ, 1))
    spectrum = scipy.fft.rfft(rng.standard_normal(size)) * 10 ** (-slope * octaves / 20)
    return np.asarray(scipy.fft.irfft(spectrum, size)[:length])


def _tone(hz: float, length: int, rate: int, rng: Generator) -> Signal:
    """Make a sine of random phase, or silence if the rate cannot carry it."""
    if hz >= rate / 2:
        return np.zeros(length, np.float32)
    turns = np.arange(length) * (hz / rate) + rng.random()
    return np.asarray(np.sin((2 * np.pi * (turns - np.floor(turns))).astype(np.float32)))
