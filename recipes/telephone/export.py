"""Writes the ONNX graphs that run the model on a CPU: `python -m recipes.telephone.export`."""

import json
from typing import Any

import onnx
import onnxscript
import torch
from onnx_ir.passes import common as passes
from torch import Tensor

from recipes.telephone.quantisation import IntegerLinear, in_integers
from ringtrue.backbones.telephone.in_onnx_runtime import GRAPHS, WEIGHT_SHAPES
from ringtrue.backbones.telephone.model import WIDTH, Model
from ringtrue.backbones.telephone.model_file import BLOCK

_MOST_FOLDED = 1024  # larger constants are computed when the graph is opened
# These merge equal constants and nodes, since a shorter graph opens sooner.
_MERGES = (
    passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
    passes.DeduplicateInitializersPass(),
    passes.CommonSubexpressionEliminationPass(),
)


class Method(Model):
    """The model, with one of its methods as what is exported."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        for path, layer in in_integers(self.statistics.encoder).items():
            self.statistics.encoder.set_submodule(path, IntegerLinear(layer))

    def forward(self, given: Tensor) -> Any:
        return getattr(self, self._name)(given)


def export(name: str, width: int) -> onnx.ModelProto:
    model, example = Method(name).eval(), torch.zeros(3, width)
    batch = ({0: torch.export.Dim("batch")},)
    program = torch.onnx.export(model, (example,), dynamic_shapes=batch, optimize=False)
    assert program is not None
    weights, traced = model.state_dict(), program.model.graph
    # While the graph is simplified the weights are its inputs, so that none is folded into it.
    used = sorted(weights.keys() & traced.initializers.keys())
    for value in map(traced.initializers.pop, used):
        value.const_value = None
        traced.inputs.append(value)
    # The optimiser's other rewrites would drop the tiny terms that prevent division by zero.
    onnxscript.optimizer.fold_constants(
        program.model, onnx_shape_inference=True, output_size_limit=_MOST_FOLDED
    )
    onnxscript.optimizer.remove_unused_nodes(program.model)
    for merge in _MERGES:
        merge(program.model)
    exported: onnx.ModelProto = program.model_proto
    graph = exported.graph
    del graph.input[1:], graph.value_info[:]
    read = {each for node in graph.node for each in node.input}
    graph.initializer.extend(_placeholder(each, weights[each]) for each in used if each in read)
    for part in (graph, *graph.node, *graph.input, *graph.output):
        part.ClearField("metadata_props")  # which holds paths of the exporting machine
    return exported


def _placeholder(name: str, weight: Tensor) -> onnx.TensorProto:
    tensor = onnx.TensorProto(name=name, dims=weight.shape, data_type=onnx.TensorProto.FLOAT)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights")
    return tensor


def write_graphs() -> None:
    shapes = {}
    for name, width in (("describe", BLOCK // 2), ("judge", WIDTH)):
        exported = export(name, width)
        GRAPHS[name].write_bytes(exported.SerializeToString())
        weights = [each for each in exported.graph.initializer if each.external_data]
        shapes[name] = {each.name: list(each.dims) for each in weights}
    WEIGHT_SHAPES.write_text(json.dumps(shapes) + "\n")


if __name__ == "__main__":
    write_graphs()
