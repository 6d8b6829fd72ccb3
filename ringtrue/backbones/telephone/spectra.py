"""Short-time spectra of blocks, as (blocks, frames, bins).

Complex numbers are two planes of real ones. Those multiply several times as fast as torch's own
complex type, and ONNX has no other kind.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ringtrue.audio.pcm import SAMPLE_RATE

MEL_BANDS = 80

_RMS = 0.1
_MEL_SIZE, _MEL_HOP = 400, 160
_MEL_DECADES = 8


class Complex(NamedTuple):
    real: Tensor
    imag: Tensor

    def power(self) -> Tensor:
        return (self.real * self.real).addcmul_(self.imag, self.imag)

    def scaled(self, gain: Tensor) -> "Complex":
        return Complex(self.real * gain, self.imag * gain)

    def times_conjugate(self, other: "Complex") -> "Complex":
        (a, b), (c, d) = self, other
        return Complex((a * c).addcmul_(b, d), (b * c).sub_(a * d))

    def times_matrix(self, matrix: "Complex") -> "Complex":
        planes, (real, imag) = torch.cat(self, -1), matrix
        return Complex(planes @ torch.cat([real, -imag]), planes @ torch.cat([imag, real]))

    def part(self, dim: int, start: int, stop: int | None = None, step: int = 1) -> "Complex":
        index = (*[slice(None)] * dim, slice(start, stop, step))
        return Complex(self.real[index], self.imag[index])

    def turn(self, dim: int) -> "Complex":
        """The next value times the conjugate of this one, or zero where there is no next."""
        shift = (0, 0) * (self.real.ndim - 1 - dim) + (-1, 1)
        return Complex(*(functional.pad(each, shift) for each in self)).times_conjugate(self)


class Sound(NamedTuple):
    """Blocks, with the spectrum that several parts of a model look at."""

    blocks: Tensor
    rate: int
    centred: Complex
    """Frames of 32 ms, one centred on every 8 ms. Their bins are 31.25 Hz wide."""

    inner: Complex
    """Those frames that lie wholly within the block, without their last bin."""

    @classmethod
    def of(cls, blocks: Tensor, rate: int) -> "Sound":
        size = rate * 32 // 1000
        centred = spectrum(blocks, size, size // 4, size // 2 + 1, center=True)
        return cls(blocks, rate, centred, centred.part(1, 2, -2).part(2, 0, -1))


def at_one_level(blocks: Tensor) -> Tensor:
    """Each block with no offset, and at the same loudness."""
    blocks = blocks - blocks.mean(1, keepdim=True)
    return blocks * (_RMS / blocks.std(1, keepdim=True).clamp(min=1e-8))


def spectrum(blocks: Tensor, size: int, hop: int, bins: int, *, center: bool = False) -> Complex:
    """The lowest `bins` of each frame, under a Hann window."""
    if center:
        blocks = functional.pad(blocks, (size // 2, size // 2), "reflect")
    if torch.compiler.is_exporting():  # ONNX Runtime's FFT is far slower than its matrix product
        return _by_product(blocks, size, hop, bins)
    values = torch.fft.rfft(blocks.unfold(1, size, hop) * hann(size, blocks.device))[..., :bins]
    return Complex(values.real.contiguous(), values.imag.contiguous())


def _by_product(blocks: Tensor, size: int, hop: int, bins: int) -> Complex:
    """Samples that mirror each other in a frame are joined first, which halves the work."""
    half, count = size // 2, (blocks.shape[1] - size) // hop + 1
    end = (count - 1) * hop + size
    late = _frames(blocks[:, half:end], half, hop, count)
    early = _frames(blocks[:, 1 : end - half + 1].flip(1), half, hop, count).flip(1)
    window = hann(size, blocks.device)[half:].clone()
    window[0] /= 2  # the middle sample is in both halves
    basis = fourier(size, blocks.device).part(0, half).part(1, 0, bins).scaled(window[:, None])
    return Complex((late + early) @ basis.real, (late - early) @ basis.imag)


def _frames(blocks: Tensor, size: int, hop: int, count: int) -> Tensor:
    """As `unfold`, but by whole hops, which ONNX Runtime copies far faster than single samples."""
    hops = torch.unflatten(functional.pad(blocks, (0, -blocks.shape[1] % hop)), 1, (-1, hop))
    return torch.cat([hops[:, at : at + count] for at in range(-(-size // hop))], 2)[..., :size]


@cache
def fourier(size: int, device: torch.device) -> Complex:
    """The matrix of the discrete Fourier transform."""
    steps = torch.arange(size, device=device)
    angles = steps.outer(steps) % size * (-2 * torch.pi / size)
    return Complex(angles.cos(), angles.sin())


@cache
def hann(length: int, device: torch.device) -> Tensor:
    return torch.hann_window(length, device=device)


def by_loudness(energy: Tensor) -> Tensor:
    """Weights over frames, under which quiet ones count for little."""
    loudness = (energy + 1e-12) ** 0.3
    return loudness / loudness.sum(-1, keepdim=True)


def log_mel(blocks: Tensor, rate: int = SAMPLE_RATE) -> Tensor:
    """As Whisper was trained on. At a lower rate, the upper bands are empty."""
    ratio = SAMPLE_RATE // rate
    size, hop = _MEL_SIZE // ratio, _MEL_HOP // ratio
    bins = spectrum(blocks, size, hop, size // 2 + 1, center=True).power()[:, :-1]
    filters = _mel_filters(blocks.device)[: bins.shape[2]] * ratio**2
    bands = (bins @ filters).clamp(min=1e-10).log10()
    return bands.maximum(bands.amax((1, 2), keepdim=True) - _MEL_DECADES) / 4 + 1


@cache
def _mel_filters(device: torch.device) -> Tensor:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz (15 mels)."""
    per_mel = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / per_mel, MEL_BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(per_mel * (mels - 15)))
    hertz = np.fft.rfftfreq(_MEL_SIZE, 1 / SAMPLE_RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    filters = [np.interp(hertz, each, [0, 2 / (each[2] - each[0]), 0]) for each in corners]
    return torch.tensor(np.transpose(filters), dtype=torch.float32, device=device)
