"""What all codecs share: 20 ms packets, some of them lost, and a delay to take out."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field, ValidationInfo, field_validator

from ringtrue.audio.pcm import Pcm
from ringtrue.audio.resample import resample
from ringtrue.channels.loss import Losses, LossPercent, check_burst, lost_packets
from ringtrue.channels.stage import Number, Stage

PACKETS_A_SECOND = 50


class Codec(Stage):
    rate: ClassVar[int]

    loss: LossPercent = 0
    burst: Number | None = Field(
        default=None, ge=1, le=1000, description="the mean packets in a burst, from 1 to 1000"
    )

    @property
    @abstractmethod
    def nominal_kbps(self) -> float: ...

    @abstractmethod
    def delay(self) -> int:
        """The samples by which the decoder's output lags the encoder's input."""

    @abstractmethod
    def transmit(self, frames: Pcm, losses: Losses) -> Pcm:
        """Encode each row of `frames` as a packet, and return all that the decoder plays."""

    def apply(self, samples: Pcm, rate: int, rng: Generator) -> tuple[Pcm, int]:
        speech = resample(samples, rate, self.rate)
        if not speech.size:
            return speech, self.rate
        size, delay = self.rate // PACKETS_A_SECOND, self.delay()
        end = delay + len(speech)
        frames = np.pad(speech, (0, delay + -end % size)).reshape(-1, size)
        losses = lost_packets(len(frames), self.loss, rng, self.burst)
        return self.transmit(frames, losses)[delay:end], self.rate

    @classmethod
    def options(cls) -> list[str]:
        return sorted(cls.model_fields, key=lambda key: key in Codec.model_fields)

    @field_validator("burst")
    @classmethod
    def _suits_the_loss(cls, burst: float | None, info: ValidationInfo) -> float | None:
        if burst and "loss" in info.data:
            check_burst(info.data["loss"], burst)
        return burst


class ModalCodec(Codec):
    """A codec that has a fixed list of bitrates."""

    modes: ClassVar[tuple[float, ...]]

    kbps: Number

    @property
    def nominal_kbps(self) -> float:
        return self.kbps

    @field_validator("kbps")
    @classmethod
    def _is_a_mode(cls, kbps: float) -> float:
        if kbps not in cls.modes:
            raise ValueError(f"give {one_of(cls.modes)}")
        return kbps


def one_of(modes: tuple[float, ...]) -> str:
    return "one of " + ", ".join(f"{kbps:g}" for kbps in modes)
