"""Spoofs rebuilt from genuine clips, so that the two labels differ in nothing but the vocoder."""

import numpy as np
import pyworld
import torch
from numpy.random import Generator
from transformers.audio_utils import mel_filter_bank

from ringtrue.audio.pcm import SAMPLE_RATE, Floats

_GRIFFIN_LIM_ROUNDS = 24
_MOMENTUM = 0.9


def world(speech: Floats, rng: Generator) -> Floats:
    """A source-filter vocoder, at another pitch, as in classic voice conversion."""
    pitch, envelope, aperiodicity = pyworld.wav2world(speech.astype(np.float64), SAMPLE_RATE)
    rebuilt = pyworld.synthesize(
        pitch * rng.uniform(0.85, 1.2), envelope, aperiodicity, SAMPLE_RATE
    )
    return np.asarray(rebuilt, np.float32)


def griffin_lim(speech: Floats, rng: Generator) -> Floats:
    """From a mel spectrogram alone, which is all that most neural vocoders are given."""
    size = int(rng.choice([512, 800, 1024]))
    window = torch.hann_window(size)

    def analyse(audio: torch.Tensor) -> torch.Tensor:
        return torch.stft(audio, size, window=window, return_complex=True)

    def rebuild(spectrum: torch.Tensor) -> torch.Tensor:
        return torch.istft(spectrum, size, window=window, length=len(speech))

    bands = mel_filter_bank(size // 2 + 1, 80, 0, SAMPLE_RATE / 2, SAMPLE_RATE, mel_scale="slaney")
    mel = torch.from_numpy(bands).float().T
    magnitude = (mel.pinverse() @ mel @ analyse(torch.from_numpy(speech)).abs()).clamp(min=0)
    spectrum = previous = magnitude.to(torch.complex64)
    for _ in range(_GRIFFIN_LIM_ROUNDS):
        consistent = magnitude * analyse(rebuild(spectrum)).sgn()
        spectrum, previous = consistent + _MOMENTUM * (consistent - previous), consistent
    return rebuild(previous).numpy()
