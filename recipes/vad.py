"""Writes the ONNX graph that runs the Silero VAD: `python -m recipes.vad`.

Silero's own graphs take either one call or one frame at a time. This one takes many of both, and
is all matrix products, with a row for each frame of each call. It names the published weights but
does not hold them. ONNX Runtime rearranges them once, when it opens the graph.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ringtrue.audio.vad import CONTEXT, FRAME, GRAPH, WIDTH, published_weights

_HEARD = CONTEXT + FRAME
_FFT, _HOP, _BINS = 256, 128, 129
# Some versions of `Sqrt` round otherwise past the last whole vector, which varies with the batch.
_PADDED_BINS = 144
_STRIDES = (1, 2, 2, 1)
_GATE_ORDER = (0, 3, 1, 2)  # from torch's order of an LSTM's gates to ONNX's
_OPSET, _IR_VERSION = 18, 9


class Graph:
    """Collects nodes. A value is known by its name, and any other input becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def __call__(
        self, operator: str, *inputs: Any, outputs: Sequence[str] = (), **options: Any
    ) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = outputs or [f"{operator}{len(self.nodes)}"]
        self.nodes.append(helper.make_node(operator, names, outputs, name=outputs[0], **options))
        return outputs[0]

    def _constant(self, values: Any) -> str:
        return self("Constant", value=numpy_helper.from_array(np.asarray(values)))

    def part(self, value: str, start: int, end: int, axis: int) -> str:
        return self("Slice", value, [start], [end], [axis])


def spectra(op: Graph, frames: str) -> list[str]:
    """Return the magnitudes of each frame's four spectra."""
    halves = op("Reshape", "stft_conv.weight", [2, _BINS, _FFT])
    transform = op("Flatten", op("Pad", halves, [0, 0, 0, 0, _PADDED_BINS - _BINS, 0]), axis=2)
    # A frame's end is padded with its mirror image, which is folded into the last transform.
    identity = op("EyeLike", op("ConstantOfShape", [_HEARD, _HEARD]))
    padded = op("Pad", identity, [0, 0, CONTEXT, 0], mode="reflect")
    steps = []
    for start in range(0, _HEARD + CONTEXT - _FFT + 1, _HOP):
        end = start + _FFT
        weights = op("MatMul", transform, op("Slice", padded, [start, start], [end, end]))
        bins = op("Gemm", op.part(frames, start, end, 1), weights, transB=1)
        squares = op("Mul", bins, bins)
        real, imaginary = (op.part(squares, at, at + _PADDED_BINS, 1) for at in (0, _PADDED_BINS))
        steps.append(op.part(op("Sqrt", op("Add", real, imaginary)), 0, _BINS, 1))
    return steps


def convolved(op: Graph, steps: list[str], layer: str, stride: int) -> list[str]:
    """Convolve the steps with three taps, spending no work on the zeros that pad them."""
    taps = op("Transpose", f"{layer}.weight", perm=[0, 2, 1])
    outputs = []
    for middle in range(0, len(steps), stride):
        first, end = max(0, middle - 1), min(middle + 2, len(steps))
        weights = op("Flatten", op.part(taps, first - middle + 1, end - middle + 1, 1))
        inputs = op("Concat", *steps[first:end], axis=1)
        outputs.append(op("Relu", op("Gemm", inputs, weights, f"{layer}.bias", transB=1)))
    return outputs


def lstm(op: Graph, inputs: str) -> str:
    def reordered(name: str, *shape: int) -> str:
        gates = op("Reshape", f"lstm_cell.{name}", [4, -1])
        return op("Reshape", op("Gather", gates, _GATE_ORDER), [1, 4 * WIDTH, *shape])

    weights = reordered("weight_ih", WIDTH), reordered("weight_hh", WIDTH)
    biases = op("Concat", reordered("bias_ih"), reordered("bias_hh"), axis=1)
    outputs = "outputs", "next_hidden", "next_cell"
    return op(
        "LSTM", inputs, *weights, biases, "", "hidden", "cell", outputs=outputs, hidden_size=WIDTH
    )


def build() -> onnx.ModelProto:
    op = Graph()
    steps = spectra(op, op("Flatten", "frames", axis=2))
    for number, stride in enumerate(_STRIDES, 1):
        steps = convolved(op, steps, f"conv{number}", stride)
    frames_by_calls = op("Shape", "frames", end=2)
    outputs = lstm(op, op("Reshape", *steps, op("Concat", frames_by_calls, [WIDTH], axis=0)))
    weights = op("Flatten", "final_conv.weight")
    logits = op(
        "Gemm", op("Flatten", op("Relu", outputs), axis=3), weights, "final_conv.bias", transB=1
    )
    op("Reshape", op("Sigmoid", logits), frames_by_calls, outputs=["probabilities"])

    def described(**shapes: Sequence[int | str]) -> list[onnx.ValueInfoProto]:
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    state = (1, "calls", WIDTH)
    graph = helper.make_graph(
        op.nodes,
        "silero",
        described(frames=("frames", "calls", _HEARD), hidden=state, cell=state),
        described(probabilities=("frames", "calls"), next_hidden=state, next_cell=state),
        [placeholder(name, values.shape) for name, values in sorted(published_weights().items())],
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)


def placeholder(name: str, shape: Sequence[int]) -> TensorProto:
    tensor = TensorProto(name=name, dims=shape, data_type=TensorProto.FLOAT)
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights")
    return tensor


if __name__ == "__main__":
    GRAPH.write_bytes(build().SerializeToString())
