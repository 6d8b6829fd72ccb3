"""A transformers audio classifier as a function from a batch of windows to their logits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from transformers.utils import logging

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.external.hf_folder import NOT_A_CLASSIFIER
from ringtrue.backbones.external.onednn import LinearInOneDnn
from ringtrue.backbones.external.probing import blaming
from ringtrue.backbones.runtime import PrivateRandomNumbers, inference
from ringtrue.errors import RingtrueError

_LOCAL_AND_INERT: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_TRAINING_ONLY = "masked_spec_embed"  # many sound checkpoints lack it


class Classifier:
    def __init__(self, folder: Path, rate: int, device: torch.device, dtype: str) -> None:
        self._rate = rate
        self._device = device
        extractors: Any = transformers.AutoFeatureExtractor
        remedy = (
            "If it is damaged, save or download it again. "
            "If it needs code of its own, export it to ONNX and use onnx:PATH."
        )
        with _quietly(), blaming(f"{folder} cannot be loaded as an audio classifier", remedy):
            network, report = transformers.AutoModelForAudioClassification.from_pretrained(
                folder,
                use_safetensors=True,
                dtype=getattr(torch, dtype),
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # to have them in the report, and name them below
                **_LOCAL_AND_INERT,
            )
            self._extractor = extractors.from_pretrained(folder, **_LOCAL_AND_INERT)
            self._network = network.eval().to(device)
        random = [name for name in report["missing_keys"] if not name.endswith(_TRAINING_ONLY)]
        random += [name for name, *_ in report["mismatched_keys"]]
        if random:
            raise RingtrueError(
                f"{folder} has no fitting weights for {len(random)} of the classifier's tensors, "
                f"such as {min(random)}, so its scores would be random. {NOT_A_CLASSIFIER}"
            )

    @inference()
    def __call__(self, windows: Floats) -> Floats:
        inputs = self._extractor(list(windows), sampling_rate=self._rate, return_tensors="pt")
        inputs = inputs.to(device=self._device, dtype=self._network.dtype)
        # Wav2vec 2.0 draws a random number for each layer, even when it is not training.
        with PrivateRandomNumbers(), LinearInOneDnn():
            logits = self._network(**inputs).logits
        return np.asarray(logits.float().cpu())


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide transformers' progress bar and load report, which our own errors replace."""
    library: Any = logging
    verbosity, had_bars = library.get_verbosity(), library.is_progress_bar_enabled()
    library.set_verbosity(library.CRITICAL)
    library.disable_progress_bar()
    try:
        yield
    finally:
        library.set_verbosity(verbosity)
        if had_bars:
            library.enable_progress_bar()
