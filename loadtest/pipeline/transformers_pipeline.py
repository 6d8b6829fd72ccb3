"""Transformers' own pipeline as the backbone `pipeline:FOLDER`, to measure `hf:` against.

The model's window is taken to be 4 s, and its second label to mean spoof.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.external.packaged import PackagedModel


def describe(folder: Path) -> PackagedModel:
    return PackagedModel(load=partial(load, folder), window=4, files=[folder / "model.safetensors"])


def load(folder: Path, device: str) -> Callable[[Floats], Floats]:
    from transformers import pipeline

    classify: Any = pipeline("audio-classification", str(folder), device=device)
    genuine, spoof = classify.model.config.id2label.values()

    def log_odds(windows: Floats) -> Floats:
        found = classify(list(windows), batch_size=len(windows), function_to_apply="none")
        logits = [{each["label"]: each["score"] for each in row} for row in found]
        return np.array([row[spoof] - row[genuine] for row in logits], np.float32)

    return log_odds
