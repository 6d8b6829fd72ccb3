"""Noise suppression, as phones and softphones apply it."""

from ctypes import CDLL, byref, c_int, c_void_p
from functools import cache
from typing import Literal

import numpy as np
import scipy
from numpy.random import Generator
from pydantic import Field

from ringtrue.audio.pcm import Pcm, to_floats, to_pcm
from ringtrue.channels.libraries import load_library, owned
from ringtrue.channels.stage import Stage

_SET_NOISE_SUPPRESS = 18
_HOP_SECONDS = 0.016
_QUIETEST = 0.2  # the share of the frames that is taken for noise
_OVERSUBTRACTION = 2


class Denoise(Stage):
    name = "denoise"
    tacit = ("method",)

    db: int = Field(default=20, ge=0, le=80, description="whole decibels from 0 to 80")
    method: Literal["speex", "spectral"] = Field(default="speex", description="speex or spectral")

    def check(self) -> None:
        if self.method == "speex":
            _library()

    def apply(self, samples: Pcm, rate: int, rng: Generator) -> tuple[Pcm, int]:
        if not samples.size:
            return samples, rate
        hop = 2 ** round(np.log2(_HOP_SECONDS * rate))
        if self.method == "speex":
            return self._through_speexdsp(samples, rate, hop), rate
        return self._by_subtraction(samples, hop), rate

    def _through_speexdsp(self, samples: Pcm, rate: int, hop: int) -> Pcm:
        dsp = _library()
        # It works in place, and its output lags by one frame.
        frames = np.pad(samples, (0, hop + -len(samples) % hop)).reshape(-1, hop)
        address = dsp.speex_preprocess_state_init(hop, rate)
        with owned(address, dsp.speex_preprocess_state_destroy) as state:
            dsp.speex_preprocess_ctl(state, _SET_NOISE_SUPPRESS, byref(c_int(-self.db)))
            for frame in frames:
                dsp.speex_preprocess_run(state, frame.ctypes)
        return frames.ravel()[hop : hop + len(samples)]

    def _by_subtraction(self, samples: Pcm, hop: int) -> Pcm:
        audio = np.pad(to_floats(samples), (0, max(0, 2 * hop - len(samples))))
        # These transform all frames at once, where ShortTimeFFT loops over them.
        spectra = scipy.signal.stft(audio, nperseg=2 * hop)[2]
        power = np.abs(spectra) ** 2
        totals = power.sum(axis=0)
        noise = power[:, totals <= np.quantile(totals, _QUIETEST)].mean(axis=1, keepdims=True)
        kept = np.maximum(1 - _OVERSUBTRACTION * noise / (power + 1e-20), 10 ** (-self.db / 10))
        cleaned = scipy.signal.istft(spectra * np.sqrt(kept), nperseg=2 * hop)[1]
        return to_pcm(cleaned[: len(samples)])


@cache
def _library() -> CDLL:
    dsp = load_library("speexdsp", apt="libspeexdsp1", brew="speexdsp")
    dsp.speex_preprocess_state_init.restype = c_void_p
    return dsp
