"""How sharp and how lopsided the glottal pulses are, once the vocal tract is divided out."""

from functools import cache

import torch
from torch import Tensor

from ringtrue.backbones.telephone.spectra import Complex, Sound, by_loudness, fourier, hann

_BANDS = ((2, 20), (2, 40), (16, 48), (32, 72), (64, 110), (2, 110))  # in bins of 31.25 Hz
_BINS = 128
_ENVELOPE_ORDER = 14
_MIDDLE = (32, 96)  # the instants of a frame that its window leaves loud


def pulses(sound: Sound) -> Tensor:
    """The features of each block, as (blocks, features)."""
    values = sound.centred.part(1, 0, step=2).part(2, 0, _BINS + 1)
    energy = values.power()
    residual = values.part(2, 0, _BINS).times_conjugate(_whitening(energy))
    signals = [
        residual.part(2, *band).times_matrix(_to_signal(*band, energy.device)) for band in _BANDS
    ]
    envelope = torch.stack([each.power() for each in signals], 2) + 1e-12
    envelope /= envelope.mean(3, keepdim=True)
    level = (envelope + 0.02).log_()
    rises = [level[..., lag:] - level[..., :-lag] for lag in (1, 3, 6)]
    shapes = [(envelope * envelope).mean(3).log(), level.mean(3)]
    shapes += [(each * each * each).mean(3) for each in rises]
    by_frame, weights = torch.stack(shapes, 3).flatten(2).mT, by_loudness(energy.sum(2))[:, None]
    mean = (by_frame * weights).sum(2, keepdim=True)
    return torch.cat([mean[..., 0], ((by_frame - mean).square() * weights).sum(2).sqrt()], 1)


def _whitening(energy: Tensor) -> Complex:
    """The conjugate of the inverse of each frame's minimum-phase envelope."""
    to_cepstrum, to_logarithm = _cepstral_transforms(energy.device)
    cepstrum = (energy + 1e-5).log() @ to_cepstrum
    angle = cepstrum @ to_logarithm.imag
    return Complex(angle.cos(), angle.sin()).scaled((cepstrum @ -to_logarithm.real).exp_())


@cache
def _cepstral_transforms(device: torch.device) -> tuple[Tensor, Complex]:
    """From log power to the early, causal part of the cepstrum, and from there to log amplitude."""
    basis = fourier(2 * _BINS, device).part(0, 0, _ENVELOPE_ORDER)
    bins, order = (torch.arange(count, device=device) for count in (_BINS + 1, _ENVELOPE_ORDER))
    # All bins but the two at the ends stand for their mirror images too.
    weights = torch.where(bins % _BINS == 0, 0.5, 1).outer(torch.where(order == 0, 0.5, 1)) / _BINS
    return basis.real[:, : _BINS + 1].T * weights, basis.part(1, 0, _BINS)


@cache
def _to_signal(low: int, high: int, device: torch.device) -> Complex:
    """From a band of a spectrum to its analytic signal."""
    real, imag = fourier(_BINS, device).part(0, low, high).part(1, *_MIDDLE)
    return Complex(real, -imag).scaled(hann(high - low, device).sqrt()[:, None] / _BINS)
