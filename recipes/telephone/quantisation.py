"""Whisper's layers in 8-bit integers, as a CPU runs them.

Their weights are rounded before anything is fitted on their output, so that rounding costs little.
"""

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from ringtrue.backbones.telephone.whisper import Encoder

_LARGEST_WEIGHT = 63  # with a bit more, the sums of a CPU without VNNI would overflow
_LARGEST_INPUT = 127


def in_integers(encoder: Encoder) -> dict[str, nn.Linear]:
    """The layers that are run in integers. The first is small, and suffers most from rounding."""
    layers = {name: each for name, each in encoder.named_modules() if isinstance(each, nn.Linear)}
    return {name: each for name, each in layers.items() if each is not encoder.conv1.taps}


def quantised(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Each row as whole numbers, and what one of them is worth."""
    scale = weight.abs().amax(1, keepdim=True) / _LARGEST_WEIGHT
    return (weight / scale).round(), scale


def round_weights(encoder: Encoder) -> None:
    for layer in in_integers(encoder).values():
        whole, scale = quantised(layer.weight.data)
        layer.weight.data = whole * scale


class IntegerLinear(nn.Module):
    """For export only. Each frame has its own scale, so batch mates do not affect a block."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, frames: Tensor) -> Tensor:
        whole, weight_scale = quantised(self.weight)
        scale = frames.abs().amax(2, keepdim=True) / _LARGEST_INPUT
        one, zero = torch.tensor(1.0), torch.tensor(_LARGEST_INPUT + 1, dtype=torch.uint8)
        rounding = (frames / scale, one, zero)
        rounded = symbolic("QuantizeLinear", rounding, dtype=torch.uint8, shape=frames.shape)
        factors = (rounded, whole.T.to(torch.int8), one, weight_scale[:, 0], zero)
        shape = (*frames.shape[:2], len(whole))
        name = "com.microsoft::MatMulIntegerToFloat"
        product = symbolic(name, factors, dtype=torch.float32, shape=shape, version=1) * scale
        return product if self.bias is None else product + self.bias
