"""An ONNX graph as a function from a batch of windows to a row of class scores for each."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.external.probing import blaming
from ringtrue.backbones.external.versions import Stamp, opening
from ringtrue.errors import RingtrueError
from ringtrue.onnx_runtime import open_session, quiet_run_options

_FLOATS = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(float16)": "float16"}
_MASK = "attention_mask"  # beside the audio in some exports from transformers
_VARIANCE_FLOOR = 1e-7  # as in wav2vec 2.0's feature extractor

# A tensor kept in another file has an entry "location", then a varint length, then the name.
_LOCATION = re.compile(rb"\n\x08location\x12([\x80-\xff]?[\x00-\x7f])")


class Graph:
    def __init__(
        self, path: Path, output: str | None, normalize: bool, gpu: int | None = None
    ) -> None:
        self._path = path
        self._normalize = normalize
        fault = f"{path} is damaged, or is not an ONNX model"
        remedy = "Export or copy it again, with any data file that belongs beside it."
        if gpu is not None:  # it has been opened on the CPU before
            fault, remedy = f"{path} cannot be loaded onto cuda:{gpu}", "Choose the device 'cpu'."
        with blaming(fault, remedy):
            self._session = open_session(path, gpu=gpu)
        self._input = self._audio_input()
        self.fixed_batch, self._shape, self.fixed_length = self._layout()
        self.output = self._scores_output(output)
        self._quiet = quiet_run_options()

    def __call__(self, windows: Floats) -> Floats:
        if self._normalize:
            spread = np.sqrt(windows.var(axis=1, keepdims=True) + _VARIANCE_FLOOR)
            windows = (windows - windows.mean(axis=1, keepdims=True)) / spread
        # A fixed batch is filled up with copies.
        rows = max(len(windows), self.fixed_batch or 1)
        audio = np.resize(windows, (rows, windows.shape[1]))
        audio = audio.reshape([rows if size is None else size for size in self._shape])
        feed = {self._input.name: audio.astype(_FLOATS[self._input.type])}
        for mask in self._session.get_inputs():
            if mask.name == _MASK:
                feed[_MASK] = np.ones_like(audio, _FLOATS.get(mask.type) or mask.type[7:-1])
        [scores] = self._session.run([self.output], feed, self._quiet)
        if sum(size > 1 for size in scores.shape) > 1 + (rows > 1):
            raise RingtrueError(
                f"The output {self.output!r} of {self._path} has the shape {scores.shape}, not a "
                "score for each class. Export a model that pools over time, or change output=."
            )
        return np.asarray(scores, np.float32).reshape(rows, -1)[: len(windows)]

    def _audio_input(self) -> Any:
        inputs = [each for each in self._session.get_inputs() if each.name != _MASK]
        if len(inputs) != 1 or inputs[0].type not in _FLOATS:
            raise self._takes_no_audio()
        return inputs[0]

    def _layout(self) -> tuple[int | None, tuple[int | None, ...], int | None]:
        """Return the batch size if fixed, the input's shape, and the length if fixed.

        In the shape, None stands for the batch and -1 for time.
        """
        sizes = [size if isinstance(size, int) and size > 0 else None for size in self._input.shape]
        match sizes or [None, None]:  # a graph need not state its rank
            case [length]:
                return 1, (-1,), length
            case [batch, length]:
                return batch, (None, -1), length
            case [batch, length, 1]:
                return batch, (None, -1, 1), length
            case [batch, 1 | None, length]:
                return batch, (None, 1, -1), length
        raise self._takes_no_audio()

    def _takes_no_audio(self) -> RingtrueError:
        return RingtrueError(
            f"{self._path} takes {_listed(self._session.get_inputs())}, not raw audio alone, as "
            "floats of shape (batch, samples). Export it with its feature extraction included."
        )

    def _scores_output(self, wanted: str | None) -> str:
        outputs = self._session.get_outputs()
        names: list[str] = [
            each.name for each in outputs if each.type in _FLOATS and wanted in (None, each.name)
        ]
        if len(names) != 1:
            raise RingtrueError(
                f"{self._path} gives {_listed(outputs)}. "
                "Give --backbone the one that holds the class scores, as floats, as ,output=NAME."
            )
        return names[0]


@cache
def data_files(graph: Stamp) -> tuple[Path, ...]:
    """List the files that hold a graph's weights, if these are not inside it."""
    with opening(graph.path):
        content = graph.path.read_bytes()
    names = set()
    for found in _LOCATION.finditer(content):
        length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(found[1]))
        names.add(content[found.end() : found.end() + length].decode(errors="replace"))
    # One that is missing is the runtime's to report: the entry may be mere metadata.
    return tuple(path for name in sorted(names) if (path := graph.path.parent / name).is_file())


def _listed(tensors: list[Any]) -> str:
    return ", ".join(f"{each.name} ({each.type} {each.shape})" for each in tensors) or "nothing"
