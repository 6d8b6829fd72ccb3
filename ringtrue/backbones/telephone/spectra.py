"""Short-time spectra of blocks, as (blocks, frames, bins)."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from ringtrue.audio.pcm import SAMPLE_RATE

MEL_BANDS = 80

_MEL_SIZE, _MEL_HOP = 400, 160
_MEL_DECADES = 8


def spectrum(blocks: Tensor, size: int, hop: int, *, center: bool = False) -> Tensor:
    window = hann(size, blocks.device)
    return torch.stft(blocks, size, hop, window=window, center=center, return_complex=True).mT


@cache
def hann(length: int, device: torch.device) -> Tensor:
    return torch.hann_window(length, device=device)


def power(values: Tensor) -> Tensor:
    return (values.real * values.real).addcmul_(values.imag, values.imag)  # far quicker than abs()


def by_loudness(energy: Tensor) -> Tensor:
    """Weights over frames, under which quiet ones count for little."""
    loudness = (energy + 1e-12) ** 0.3
    return loudness / loudness.sum(-1, keepdim=True)


def log_mel(blocks: Tensor) -> Tensor:
    """As Whisper was trained on."""
    bins = power(spectrum(blocks, _MEL_SIZE, _MEL_HOP, center=True)[:, :-1])
    bands = (bins @ _mel_filters(blocks.device)).clamp(min=1e-10).log10()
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
