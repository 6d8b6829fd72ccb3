"""The Silero voice activity detector (VAD), run for many calls at once.

`recipes/vad.py` writes its graph. ONNX Runtime adds up each row of a matrix product in one order,
whatever the other rows, which NumPy's BLAS does not promise. So the shape of a batch cannot move a
probability across a threshold. Each call keeps its own recurrent state, which can be stored.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from ringtrue.audio.pcm import Floats, Pcm, to_floats
from ringtrue.audio.stored import StoredFloats
from ringtrue.onnx_runtime import open_session

FRAME = 512
CONTEXT = 64
"""The samples before a frame that the network also hears."""

WIDTH = 128
GRAPH = Path(__file__).with_name("vad.onnx")

_MOST_FRAMES = 256  # more fall out of the cache


def published_weights() -> dict[str, Floats]:
    # Found by path, because importing the package would load torch.
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k.safetensors")
    return load_file(str(path))


@cache
def load_model() -> Any:
    return open_session(GRAPH, published_weights())


@dataclass
class Vad:
    context: StoredFloats = field(default_factory=lambda: np.zeros(CONTEXT, np.float32))
    hidden: StoredFloats = field(default_factory=lambda: np.zeros(WIDTH, np.float32))
    cell: StoredFloats = field(default_factory=lambda: np.zeros(WIDTH, np.float32))


@dataclass
class VadRequest:
    """A request for the probability of speech in each of a call's next frames."""

    vad: Vad
    frames: Pcm
    probabilities: list[float] = field(default_factory=list)


def run_vad(requests: Sequence[VadRequest]) -> None:
    """Fill in each request, and advance its call's state. No two may be of the same call."""
    by_length = defaultdict(list)
    for each in requests:
        if len(each.frames):
            by_length[len(each.frames)].append(each)
    for length, alike in by_length.items():
        calls = max(1, _MOST_FRAMES // length)
        for start in range(0, len(alike), calls):
            _answer(alike[start : start + calls])


def _answer(requests: Sequence[VadRequest]) -> None:
    audio = to_floats(np.array([each.frames for each in requests])).swapaxes(0, 1)
    frames = np.empty((len(audio), len(requests), CONTEXT + FRAME), np.float32)
    frames[..., CONTEXT:] = audio
    frames[0, :, :CONTEXT] = [each.vad.context for each in requests]
    frames[1:, :, :CONTEXT] = audio[:-1, :, -CONTEXT:]
    given = {
        "frames": frames,
        "hidden": np.array([[each.vad.hidden for each in requests]]),
        "cell": np.array([[each.vad.cell for each in requests]]),
    }
    probabilities, [hidden], [cell] = load_model().run(None, given)
    by_call, contexts = probabilities.T.tolist(), audio[-1, :, -CONTEXT:]
    for row, each in enumerate(requests):
        each.probabilities, vad = by_call[row], each.vad
        # Copies, or a call that then falls silent would keep its batch mates' arrays alive.
        vad.context, vad.hidden, vad.cell = (
            contexts[row].copy(),
            hidden[row].copy(),
            cell[row].copy(),
        )
