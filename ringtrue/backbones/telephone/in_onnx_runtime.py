"""Runs the default model on a CPU in ONNX Runtime, which is quicker than torch to load and to run.

`recipes/telephone/export.py` writes the two graphs from `model.py`. They hold no weights, so they
serve the shipped model and every model that `ringtrue train` writes.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.telephone.model_file import ModelFile, explained
from ringtrue.backbones.telephone.narrowband import narrowband
from ringtrue.onnx_runtime import open_session

_FOLDER = Path(__file__).with_name("graphs")
GRAPHS = {name: _FOLDER / f"{name}.onnx" for name in ("describe", "judge")}
WEIGHT_SHAPES = _FOLDER / "weights.json"
"""The name and shape of each weight that each graph reads."""


class InOnnxRuntime:
    batch_size = 18  # a smaller batch spends more on fetching weights, and a larger gains nothing

    def __init__(self, file: ModelFile) -> None:
        self._describe, self._judge = _open("describe", file), _open("judge", file)
        self.width: int = self._judge.get_inputs()[0].shape[1]

    def describe(self, blocks: Floats) -> Floats:
        described: Floats = self._describe.run(None, {"given": narrowband(blocks)})[0]
        return described

    def judge(self, means: Floats) -> Floats:
        return np.stack(self._judge.run(None, {"given": means}), 1)


def _open(graph: str, file: ModelFile) -> Any:
    shapes = json.loads(WEIGHT_SHAPES.read_bytes())[graph]
    with explained(file.path), safe_open(file.path, "np") as stored:
        weights = {name: stored.get_tensor(name).astype(np.float32) for name in shapes}
        if any(list(weights[name].shape) != shape for name, shape in shapes.items()):
            raise ValueError("other shapes")
    return open_session(GRAPHS[graph], weights)
