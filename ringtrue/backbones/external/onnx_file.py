"""Loads `onnx:PATH,window=SECONDS,spoof=OUTPUT`. Nothing here imports torch."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import Field

from ringtrue.audio.pcm import SAMPLE_RATE
from ringtrue.backbones.devices import choose_gpu
from ringtrue.backbones.external.backbone import ExternalBackbone, Framing, OutputMapping, Scale
from ringtrue.backbones.external.batch_size import batched
from ringtrue.backbones.external.onnx_graph import Graph, data_files
from ringtrue.backbones.external.probing import find_scale, probes, try_on
from ringtrue.backbones.external.spelling import Options, parse
from ringtrue.backbones.external.versions import Stamp, stamp, version
from ringtrue.backbones.protocol import Backbone, BackboneSpec, UserSource
from ringtrue.backbones.weights import absolute
from ringtrue.errors import RingtrueError

NAME = "onnx"
EXAMPLE = f"{NAME}:model.onnx,window=4,spoof=1"

_WINDOW_ROUNDING = 0.005  # the usual 64,600 samples are 4.0375 s, which everyone writes as 4.04


class OnnxOptions(Options, frozen=True):
    """The further options of an ONNX model, which says little about itself."""

    scale: Scale | None = None
    output: str | None = None
    rate: int = Field(default=SAMPLE_RATE, ge=4000, le=192_000)
    normalize: bool = False


@dataclass(frozen=True)
class OnnxSource(UserSource):
    path: Path
    options: OnnxOptions
    spec: BackboneSpec
    framing: Framing
    mapping: OutputMapping

    @property
    def portable_name(self) -> str:
        return f"{NAME}:{self.path},{self.options.spelled()}"

    def find_weights(self, model_dir: Path | None) -> Path:
        return self.path  # proved when it was read

    def load(self, model_dir: Path | None, device: str) -> Backbone:
        gpu = choose_gpu(device)
        graph = Graph(self.path, self.options.output, self.options.normalize, gpu)
        alone = ExternalBackbone(self.spec, self.framing, self.mapping, graph, 1)
        size = self.options.batch
        if graph.fixed_batch:
            size = min(graph.fixed_batch, size or graph.fixed_batch)
        return batched(alone, size, on_cpu=gpu is None)


def read_source(text: str) -> OnnxSource:
    location, options = parse(text, OnnxOptions, EXAMPLE)
    graph = stamp(absolute(location))
    return _inspect((graph, *map(stamp, data_files(graph))), options)


@cache
def _inspect(files: tuple[Stamp, ...], options: OnnxOptions) -> OnnxSource:
    path = files[0].path
    graph = Graph(path, options.output, options.normalize)
    framing = _framing(path, graph.fixed_length, options)
    outputs = np.stack([try_on(path, graph, probe) for probe in probes(framing)])
    scale = find_scale(path, outputs, options.scale)
    mapping = OutputMapping.of(options.spoof, [""] * outputs.shape[1], scale)
    label = version(files, framing, mapping, graph.output, options.normalize)
    return OnnxSource(path, options, BackboneSpec(NAME, label, framing.steps), framing, mapping)


def _framing(path: Path, fixed_length: int | None, options: OnnxOptions) -> Framing:
    if fixed_length is None:
        return Framing.of(options.window, options.rate, options.step)
    seconds = fixed_length / options.rate
    if options.window is not None and abs(options.window - seconds) > _WINDOW_ROUNDING:
        raise RingtrueError(
            f"{path} takes exactly {fixed_length} samples, which is {seconds:g} s at "
            f"{options.rate} Hz, not window={options.window:g}. Give window={seconds:g}, or rate= "
            "if the model takes another sample rate."
        )
    return Framing.of(seconds, options.rate, options.step)
