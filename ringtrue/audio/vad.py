"""Silero VAD, with its recurrent state in the open so that a call can store it."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ringtrue.audio.pcm import Floats, Pcm, to_floats
from ringtrue.onnx_sessions import open_session
from ringtrue.stored import StoredFloats

FRAME = 512
_CONTEXT = 64
_WIDTH = 128


@cache
def load_model() -> Any:
    # Found by path, because importing the package would load torch.
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return open_session(str(path))


@dataclass
class Vad:
    context: StoredFloats = field(default_factory=lambda: np.zeros(_CONTEXT, np.float32))
    hidden: StoredFloats = field(default_factory=lambda: np.zeros(_WIDTH, np.float32))
    cell: StoredFloats = field(default_factory=lambda: np.zeros(_WIDTH, np.float32))

    def listen(self, frames: Pcm) -> Floats:
        """Return the probability of speech in each of `frames`, of shape (n, FRAME)."""
        audio = np.concatenate([self.context, to_floats(frames.ravel())])
        inputs = {
            "input": sliding_window_view(audio, _CONTEXT + FRAME)[::FRAME].copy(),
            "h": self.hidden.reshape(1, 1, _WIDTH),
            "c": self.cell.reshape(1, 1, _WIDTH),
        }
        probabilities, hidden, cell = load_model().run(["speech_probs", "hn", "cn"], inputs)
        self.context, self.hidden, self.cell = audio[-_CONTEXT:], hidden.ravel(), cell.ravel()
        return np.asarray(probabilities, np.float32)
