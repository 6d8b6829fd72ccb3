"""Silero VAD for many calls at once, each with its recurrent state in the open to be stored."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ringtrue.audio.pcm import Pcm, to_floats
from ringtrue.audio.silero import CONTEXT, WIDTH, load_model
from ringtrue.stored import StoredFloats

_MOST_FRAMES = 128  # more fall out of the cache


@dataclass
class Vad:
    context: StoredFloats = field(default_factory=lambda: np.zeros(CONTEXT, np.float32))
    hidden: StoredFloats = field(default_factory=lambda: np.zeros(WIDTH, np.float32))
    cell: StoredFloats = field(default_factory=lambda: np.zeros(WIDTH, np.float32))


@dataclass
class Sounding:
    """A request for the probability of speech in each of a call's next frames."""

    vad: Vad
    frames: Pcm
    probabilities: list[float] = field(default_factory=list)


def sound_out(soundings: Sequence[Sounding]) -> None:
    """Answer each, and move its state on. No two may be of one call."""
    by_length = defaultdict(list)
    for each in soundings:
        if len(each.frames):
            by_length[len(each.frames)].append(each)
    for length, alike in by_length.items():
        calls = max(1, _MOST_FRAMES // length)
        for start in range(0, len(alike), calls):
            _answer(alike[start : start + calls])


def _answer(soundings: Sequence[Sounding]) -> None:
    states = [(each.vad.context, each.vad.hidden, each.vad.cell) for each in soundings]
    context, hidden, cell = map(np.array, zip(*states, strict=True))
    audio = np.hstack([context, to_floats(np.array([each.frames.ravel() for each in soundings]))])
    probabilities, hidden, cell = load_model()(audio, hidden, cell)
    for row, each in enumerate(soundings):
        each.probabilities, vad = probabilities[row].tolist(), each.vad
        # Copies, or a call that then falls silent would keep its batch mates' arrays alive.
        vad.context = audio[row, -CONTEXT:].copy()
        vad.hidden, vad.cell = hidden[row].copy(), cell[row].copy()
