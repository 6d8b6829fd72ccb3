"""Whisper's layers in 8-bit integers, as a CPU runs them.

Their weights are rounded before anything is fitted on their output, so that rounding costs little.
The convolutional network stays in floats: in integers it changes too many verdicts.
"""

import torch
from torch import Tensor, nn
from torch.onnx.ops import symbolic

from ringtrue.backbones.telephone.whisper import Encoder

_LARGEST_WEIGHT = 63  # with a bit more, the sums of a CPU without VNNI would overflow
_LARGEST_INPUT = 127
_PRODUCT = "com.microsoft::MatMulIntegerToFloat"


def in_integers(encoder: Encoder) -> dict[str, nn.Linear]:
    """The layers that are run in integers. The first is small, and suffers most from rounding."""
    layers = {name: each for name, each in encoder.named_modules() if isinstance(each, nn.Linear)}
    return {name: each for name, each in layers.items() if each is not encoder.conv1.taps}


def row_scales(weight: Tensor) -> Tensor:
    """What a whole number is worth in each row. `abs` would copy the weights when a graph opens."""
    return weight.amax(1).maximum(-weight.amin(1)) / _LARGEST_WEIGHT


def round_weights(encoder: Encoder) -> None:
    for layer in in_integers(encoder).values():
        scale = row_scales(layer.weight.data)[:, None]
        layer.weight.data = (layer.weight.data / scale).round() * scale


class IntegerLinear(nn.Module):
    """For export only. Each frame has its own scale, so batch mates do not affect a block."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, frames: Tensor) -> Tensor:
        rows = frames.flatten(0, 1)
        scales, weight_scales = rows.abs().amax(1) / _LARGEST_INPUT, row_scales(self.weight)
        zero = torch.tensor(_LARGEST_INPUT + 1, dtype=torch.uint8)
        inputs = _rounded(rows, scales, zero)
        weights = _rounded(self.weight, weight_scales, torch.tensor(0, dtype=torch.int8))
        factors = (inputs, weights.T, torch.tensor(1.0), weight_scales, zero)
        shape = (rows.shape[0], len(weights))
        sums = symbolic(_PRODUCT, factors, dtype=torch.float32, shape=shape, version=1)
        product = torch.unflatten(sums * scales[:, None], 0, (-1, frames.shape[1]))
        return product if self.bias is None else product + self.bias


def _rounded(rows: Tensor, scales: Tensor, zero: Tensor) -> Tensor:
    given = (rows, scales, zero.expand(scales.shape))
    return symbolic("QuantizeLinear", given, {"axis": 0}, dtype=zero.dtype, shape=rows.shape)
