"""Random rooms, microphones and lines. Both labels get the same, so that none is a clue."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft, signal

from ringtrue.audio.pcm import SAMPLE_RATE, Floats, Pcm, to_floats, to_pcm
from ringtrue.audio.resample import resample
from ringtrue.channels import Channel, parse_channel

# AMR-WB and EVS are left out, to show what a codec that training never met does.
_SPELT = {
    "wideband": [*["clean"] * 5, "g722", "opus:kbps=24", "speex:q=8"],
    "narrowband": [
        *["mulaw"] * 5,
        "alaw",
        "mulaw:loss=5%",
        "speex:q=5+mulaw",
        "opus:kbps=12+mulaw",
    ],
    "compressed": [
        *["speex:q=4,loss=20%"] * 4,
        *["speex:q=3", "speex:q=6,loss=10%", "opus:kbps=8,loss=5%", "opus:kbps=12,loss=10%"],
    ],
}
LINES = {kind: [parse_channel(line) for line in lines] for kind, lines in _SPELT.items()}
"""By kind. A line is listed as often as it is to be drawn."""

_PLAYED_AT = (14_400, 15_200, 16_000, 16_000, 16_000, 16_800, 17_600)
_KNOTS_HZ = (0, 100, 200, 400, 800, 1600, 3000, 5000, 8000)


def augmented(speech: Pcm, lines: Sequence[Channel], rng: Generator) -> Pcm:
    audio = _recorded_anew(speech, rng) if rng.random() < 0.55 else to_floats(speech)
    sent = to_pcm(int(rng.choice([-1, 1])) * _at(audio, rng.uniform(-38, -18)))
    line = lines[int(rng.integers(len(lines)))]
    return resample(*line.apply(sent, SAMPLE_RATE, int(rng.integers(2**32))))


def _recorded_anew(speech: Pcm, rng: Generator) -> Floats:
    audio = to_floats(resample(speech, int(rng.choice(_PLAYED_AT))))
    if rng.random() < 0.25:
        audio = _in_a_room(audio, rng)
    if rng.random() < 0.45:
        noise = _filtered(rng.standard_normal(len(audio), np.float32), _noise_colour(rng))
        audio = _at(audio, 0) + _at(noise, -rng.uniform(12, 40))
    return _through_a_microphone(audio, rng) if rng.random() < 0.7 else audio


def _in_a_room(audio: Floats, rng: Generator) -> Floats:
    length = int(rng.uniform(0.1, 0.6) * SAMPLE_RATE)  # until the echo has fallen by 60 dB
    echo = rng.standard_normal(length) * np.logspace(0, -3, length)
    echo *= 10 ** (-rng.uniform(3, 20) / 20) / np.linalg.norm(echo)
    echo[0] = 1
    return np.asarray(signal.fftconvolve(audio, echo)[: len(audio)], np.float32)


def _noise_colour(rng: Generator) -> Floats:
    tilt = -rng.uniform(0, 5) * np.arange(len(_KNOTS_HZ))
    return _response(tilt + rng.normal(0, 4, len(_KNOTS_HZ)))


def _through_a_microphone(audio: Floats, rng: Generator) -> Floats:
    cutoff = rng.choice([3400, 6000, 7200, 9000, 9000, 9000])
    low_pass = (1 + (np.linspace(0, SAMPLE_RATE / 2, 512) / cutoff) ** 40) ** -0.5
    coloured = _filtered(audio, low_pass * _response(rng.normal(0, 3, len(_KNOTS_HZ))))
    # A recursive filter, which shifts phases as a real one does.
    order, corner = rng.integers(1, 5), rng.choice([20, 80, 150, 300])
    high_pass = signal.butter(order, corner, "highpass", fs=SAMPLE_RATE, output="sos")
    return np.asarray(signal.sosfilt(high_pass, coloured), np.float32)


def _response(decibels: NDArray[np.float64]) -> Floats:
    smooth = np.interp(np.linspace(0, SAMPLE_RATE / 2, 512), _KNOTS_HZ, decibels)
    return np.asarray(10 ** (smooth / 20), np.float32)


def _filtered(audio: Floats, response: Floats) -> Floats:
    size = fft.next_fast_len(len(audio) + len(response), real=True)
    gains = np.interp(np.linspace(0, 1, size // 2 + 1), np.linspace(0, 1, len(response)), response)
    return np.asarray(fft.irfft(fft.rfft(audio, size) * gains, size)[: len(audio)], np.float32)


def _at(audio: Floats, dbfs: float) -> Floats:
    return audio * np.float32(10 ** (dbfs / 20) / max(float(audio.std()), 1e-9))
