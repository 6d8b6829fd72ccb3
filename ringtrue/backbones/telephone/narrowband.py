"""The telephone band of audio at 16 kHz, which is all that the default model hears."""

from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ringtrue.audio.pcm import Floats

if TYPE_CHECKING:
    from torch import Tensor

NARROW_RATE = 8000

_FADES_FROM, _FADES_TO = 3500, 3900  # Hz

_Audio = TypeVar("_Audio", Floats, "Tensor")


def narrowband(audio: _Audio, xp: ModuleType = np) -> _Audio:
    """From 16 kHz to `NARROW_RATE`, without the top of the band, where resamplers differ.

    `xp` is the library that the audio belongs to: NumPy or torch.
    """
    audio = audio - audio[..., :1]  # so that digital silence, at any offset, comes out as zeros
    length = audio.shape[-1] // 2
    hertz = np.fft.rfftfreq(length, 1 / NARROW_RATE)
    fading = ((hertz - _FADES_FROM) / (_FADES_TO - _FADES_FROM)).clip(0, 1)
    gains = xp.asarray((np.cos(np.pi * fading) + 1) / 4, dtype=xp.float32, device=audio.device)
    narrow = xp.fft.irfft(xp.fft.rfft(audio)[..., : len(hertz)] * gains, length)
    return xp.asarray(narrow, dtype=xp.float32)  # type: ignore[no-any-return]
