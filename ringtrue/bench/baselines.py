"""What a backbone's speed is compared with: the machine's arithmetic limit, and ONNX Runtime."""

import warnings
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d
from torch.utils.flop_counter import FlopCounterMode

from ringtrue.audio.pcm import Floats
from ringtrue.backbones.protocol import Backbone, Request
from ringtrue.bench.timing import seconds_for
from ringtrue.disk import temporary_folder
from ringtrue.onnx_runtime import open_session


def multiply_adds_of(work: Callable[[], object]) -> int:
    """Count those in torch's matrix products and convolutions. All other work counts as free."""
    with FlopCounterMode(display=False) as counter:
        work()
    return int(counter.get_total_flops()) // 2


def window_multiply_adds(plain: Backbone, window: Floats) -> int:
    return multiply_adds_of(lambda: plain.score([Request(window)]))


def multiply_adds_a_second(device: str) -> float:
    """Measure the best fp32 rate, of a matrix product or a convolution, whichever is quicker."""
    scale = 1 if torch.device(device).type == "cpu" else 8
    square = torch.rand(1024 * scale, 1024 * scale, device=device)
    maps = torch.rand(scale**2, 64, 32, 1024, device=device).to(memory_format=torch.channels_last)
    kernel = torch.rand(64, 64, 3, 3, device=device)

    def rate(product: Callable[[], Tensor]) -> float:
        count = multiply_adds_of(product)
        return count / min(seconds_for(lambda: product().max().item(), device) for _ in range(7))

    return max(rate(lambda: square @ square), rate(lambda: conv2d(maps, kernel)))


def move_to_onnx_runtime(plain: Backbone, window: Floats) -> bool:
    """Have ONNX Runtime run the backbone's `networks`, and return whether that was possible."""
    networks: Sequence[nn.Module] = getattr(plain, "networks", ())
    if not (networks and find_spec("onnx") and find_spec("onnxruntime")):
        return False
    for network in networks:
        _move(network, plain, window)
    return True


def _move(network: nn.Module, plain: Backbone, window: Floats) -> None:
    shapes: list[torch.Size] = []
    with network.register_forward_pre_hook(lambda _, given: shapes.append(given[0].shape)):
        plain.score([Request(window)])
    with temporary_folder() as folder, warnings.catch_warnings(action="ignore"):
        path = folder / "network.onnx"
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
