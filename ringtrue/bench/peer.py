"""A plain backbone with its network run by ONNX Runtime, the fastest peer known."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.protocol import Backbone, Request
from ringtrue.onnx_sessions import open_session


def move_to_onnx_runtime(plain: Backbone, window: Floats) -> bool:
    """Alter `plain`, if it names its `network` and the exporter is installed."""
    network: nn.Module | None = getattr(plain, "network", None)
    if network is None or not (find_spec("onnx") and find_spec("onnxruntime")):
        return False
    shapes: list[torch.Size] = []
    with network.register_forward_pre_hook(lambda _, given: shapes.append(given[0].shape)):
        plain.score([Request(window)])
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder) / "network.onnx"
        torch.onnx.export(
            network,
            (torch.zeros(shapes[0]),),
            path,
            dynamo=False,
            input_names=["input"],
            dynamic_axes={"input": {0: "batch"}},
        )
        session = open_session(path)

    def forward(given: Tensor) -> Any:
        outputs = list(map(torch.from_numpy, session.run(None, {"input": given.numpy()})))
        return outputs if len(outputs) > 1 else outputs[0]

    network.forward = forward
    return True
