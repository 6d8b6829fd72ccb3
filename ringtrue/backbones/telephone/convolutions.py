"""A small convolutional network that looks at a block's spectrum together with its phase."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from ringtrue.backbones.telephone.spectra import Complex, Sound, fourier, spectrum

WIDTH = 256

_SIZE, _HOP, _BINS = 256, 64, 120  # at 8 kHz: frames of 32 ms, up to 3,750 Hz
_SHORT_SIZE, _SHORT_HOP, _SHORT_BINS = 32, 8, 15  # frames of 4 ms, which show each glottal pulse


class Convolutions(nn.Module):
    """From blocks at 8 kHz to (blocks, WIDTH)."""

    def __init__(self) -> None:
        super().__init__()
        self.harmonics = nn.Sequential(
            *_layer(5, 24, (4, 4), (2, 2), (1, 1)),
            *_layer(24, 48, stride=(1, 2)),
            *_layer(48, 64, stride=(2, 2))[:-1],
        )
        self.pulses = nn.Sequential(
            *_layer(1, 16, (8, 3), (4, 1), (4, 1)),
            *_layer(16, 32, (4, 3), (2, 1), (1, 1)),
            *_layer(32, 64, (4, 1), (4, 1), (0, 0))[:-1],
        )
        self.both = nn.Sequential(
            nn.ReLU(inplace=True),
            _Residual(64),
            *_layer(64, 96, stride=(2, 2)),
            _Residual(96),
            *_layer(96, WIDTH, (1, 8), (1, 1), (0, 0)),
        )

    def forward(self, sound: Sound) -> Tensor:
        maps = self.harmonics(_planes(sound)) + self.pulses(_envelopes(sound))
        frames: Tensor = self.both(maps)
        return frames.mean((2, 3))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(*_layer(width, width), *_layer(width, width)[:-1])

    def forward(self, maps: Tensor) -> Tensor:
        return functional.relu(maps + self.branch(maps), inplace=True)


def _layer(
    width_in: int,
    width: int,
    kernel: tuple[int, int] = (3, 3),
    stride: tuple[int, int] = (1, 1),
    padding: tuple[int, int] = (1, 1),
) -> list[nn.Module]:
    """Sizes are given as (time, frequency)."""
    convolution = nn.Conv2d(width_in, width, kernel, stride, padding, bias=False)
    convolution.weight.data = convolution.weight.to(memory_format=torch.channels_last).detach()
    return [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]


def _planes(sound: Sound) -> Tensor:
    """The level, and how the phase turns from bin to bin and from frame to frame."""
    values = sound.inner.part(2, 0, _BINS + 1)
    energy = values.power() + 1e-5
    phase = values.scaled(energy.rsqrt())
    later, earlier = phase.part(1, 1), phase.part(1, 0, -1)
    here = later.part(2, 1)
    delay = here.times_conjugate(later.part(2, 0, -1))
    frequency = here.times_conjugate(earlier.part(2, 1))
    frequency = frequency.times_conjugate(_expected_turn(energy.device))
    level = (energy[:, 1:, 1:].log() + 4) / 3
    return torch.stack([level, *delay, *frequency], 1)


def _envelopes(sound: Sound) -> Tensor:
    """How the level of each broad band moves within a pitch period."""
    level = (spectrum(sound.blocks, _SHORT_SIZE, _SHORT_HOP, _SHORT_BINS).power() + 1e-6).log()
    return ((level - level.mean(1, keepdim=True)) / 2)[:, None]


@cache
def _expected_turn(device: torch.device) -> Complex:
    """What a tone at each bin's centre turns by in one hop. Without it, all bins look alike."""
    real, imag = (each[_HOP, 1 : _BINS + 1] for each in fourier(_SIZE, device))
    return Complex(real, -imag)
