"""What a mel spectrogram hides: the fine grain of a block's spectrum, and its phase.

A vocoder is told the mel spectrogram and must make up the rest, so this is where it slips.
Maps are (blocks, frames, bins). Each is averaged over frames before it is cut into bands, which is
the same as the other way round, and far less work.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from ringtrue.backbones.telephone.spectra import (
    Complex,
    Sound,
    by_loudness,
    fourier,
    hann,
    spectrum,
)

_BANDS = 32
_PATCH_BINS, _PATCH_FRAMES = 32, 16
_PATCHES = [0, 1, 2, 3, 4, 5, 8, 11]  # every 500 Hz in the telephone band, and two above it


def texture(sound: Sound) -> Tensor:
    """The features of each block, as (blocks, features)."""
    features = []
    short = 2 * sound.inner.real.shape[2]
    long = spectrum(sound.blocks, 2 * short, short // 2, short)
    for size, values in ((short, sound.inner), (2 * short, long)):
        energy = values.power()
        floored = energy + 1e-7 * size
        level, weights = floored.log(), by_loudness(energy.sum(2))
        features.append(_over_frames(_banded(floored).log() - _banded(level), weights))
        profiles = [_over_frames(each, weights) for each in _grain(level)]
        features += map(_banded, [*profiles, *_phase(values, energy, weights)])
        if size == short:
            features.append(_modulation(level))
    return torch.cat(features, 1)


def _grain(level: Tensor) -> list[Tensor]:
    """How the level changes from frame to frame and from bin to bin."""
    in_time, in_frequency = level.diff(dim=1), level.diff(dim=2)
    curvature = in_frequency.diff(dim=2)
    signed = [in_time.clamp(-1, 1), curvature.clamp(-1, 1)]
    changes = [in_time, in_frequency, curvature, in_time.diff(dim=1), in_frequency.diff(dim=1)]
    changes.append(level[:, 4:] - level[:, :-4])
    return [*(each.abs_() for each in changes), *signed]


def _phase(values: Complex, energy: Tensor, weights: Tensor) -> list[Tensor]:
    """How steadily the phase turns, by bin: in all frames alike, and where the bin is strong."""
    magnitude = (energy + 1e-12).sqrt_()
    phase = Complex(values.real / magnitude, values.imag / magnitude)
    delay, frequency = phase.turn(2), phase.turn(1)
    maps = [*delay, *frequency.turn(2), *delay.turn(2), frequency.turn(1).real]
    alike = [_over_frames(each, weights) for each in maps]
    strength = magnitude * _by_bin(weights[..., None] / _banded(magnitude), energy.shape[2])
    return alike + [each.mul_(strength).sum(1) for each in maps]


def _modulation(level: Tensor) -> Tensor:
    """The two-dimensional spectrum of patches of the spectrogram."""
    starts = [at * _PATCH_BINS // 2 for at in _PATCHES]
    bands = [level[..., at : at + _PATCH_BINS] for at in starts]
    strips = torch.cat([band for band in bands if band.shape[2] == _PATCH_BINS], 2)
    times = range(0, level.shape[1] - _PATCH_FRAMES + 1, _PATCH_FRAMES // 2)
    # As (blocks, times, frames, strips, bins).
    patches = torch.stack([strips[:, at : at + _PATCH_FRAMES] for at in times], 1)
    patches = torch.unflatten(patches, 3, (-1, _PATCH_BINS))
    patches = patches - patches.mean(2, keepdim=True).mean(4, keepdim=True)
    along_frames = _tapered_fourier(_PATCH_FRAMES, level.device).part(1, 0, _PATCH_FRAMES // 2)
    planes = (each.T @ patches.flatten(3) for each in along_frames)
    rates = Complex(*(torch.unflatten(each, 3, (-1, _PATCH_BINS)) for each in planes))
    power = rates.times_matrix(_tapered_fourier(_PATCH_BINS, level.device)).power().mean(1)
    return (functional.avg_pool2d(power.permute(0, 2, 3, 1), 2) + 1e-2).log().flatten(1)


@cache
def _tapered_fourier(size: int, device: torch.device) -> Complex:
    return fourier(size, device).scaled(hann(size, device)[:, None])


def _over_frames(values: Tensor, weights: Tensor) -> Tensor:
    return torch.bmm(weights[:, None, : values.shape[1]], values)[:, 0]


def _banded(values: Tensor) -> Tensor:
    return values @ _band_means(values.shape[-1], values.device)


def _by_bin(bands: Tensor, bins: int) -> Tensor:
    """Each band's value, for each of its bins."""
    return bands @ _band_means(bins, bands.device).T.sign()


@cache
def _band_means(bins: int, device: torch.device) -> Tensor:
    """Bins that differencing has taken from the last band count as zeros."""
    width = -(-bins // _BANDS)
    return torch.eye(_BANDS, device=device).repeat_interleave(width, 0)[:bins] / width
