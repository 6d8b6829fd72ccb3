"""Reverberation and echo."""

from typing import Self

import numpy as np
import scipy
from numpy.random import Generator
from pydantic import Field, model_validator

from ringtrue.audio.pcm import to_floats
from ringtrue.channels.sounds import Sampled, draw
from ringtrue.channels.stage import Effect, Number, Signal, at_level, rms

_MAX_SECONDS = 5  # of a measured response


class Room(Sampled):
    """A made-up or measured impulse response, aligned on its direct path, at the same level."""

    name = "room"

    rt60: Number = Field(default=0.4, ge=0.01, le=10, description="seconds from 0.01 to 10")
    drr: Number = Field(default=10, ge=-30, le=60, description="decibels from -30 to 60")

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        if self.source is None:
            response, direct = self._made_up(rate, rng), 0
        else:
            response = _measured(self.source, rate, rng)
            direct = _direct_path(response, rate)
        end = direct + len(audio)
        return at_level(scipy.signal.fftconvolve(audio, response[:end])[direct:end], rms(audio))

    def _made_up(self, rate: int, rng: Generator) -> Signal:
        length = round(self.rt60 * rate)
        tail = rng.standard_normal(length) * np.logspace(0, -3, length)
        tail *= 10 ** (-self.drr / 20) / np.linalg.norm(tail)
        return np.concatenate([[1], tail]).astype(np.float32)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.source is not None and self.model_fields_set & {"rt60", "drr"}:
            raise ValueError("rt60= and drr= are for a made-up room; leave them out with from=")
        return self

    def __str__(self) -> str:
        return super().__str__() if self.source is None else f"{self.name}:from={self.source}"


class Echo(Effect):
    """One delayed copy, `db` below the speech, at the same overall level."""

    name = "echo"

    ms: Number = Field(default=120, ge=1, le=5000, description="milliseconds from 1 to 5000")
    db: Number = Field(default=3, ge=0, le=100, description="decibels from 0 to 100")

    def process(self, audio: Signal, rate: int, rng: Generator) -> Signal:
        delayed = np.pad(audio, (round(self.ms * rate / 1000), 0))[: len(audio)]
        return at_level(audio + delayed * 10 ** (-self.db / 20), rms(audio))


def _measured(source: str, rate: int, rng: Generator) -> Signal:
    samples, own_rate, _ = draw(source, rng)
    # The padding keeps the resampler's ringing before a peak that comes at the very start.
    response = np.pad(to_floats(samples[: _MAX_SECONDS * own_rate]), own_rate // 200)
    return np.asarray(scipy.signal.resample_poly(response, rate, own_rate), np.float32)


def _direct_path(response: Signal, rate: int) -> int:
    """Find the first strong peak. The strongest may be a reflection."""
    size = np.abs(response)
    onset = int(np.argmax(size >= size.max() / 2))
    return onset + int(size[onset : onset + rate // 1000].argmax())
