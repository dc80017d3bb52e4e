"""Making a failing model small."""

import numpy as np
import onnx
from onnx import helper

from .builder import names_read, tensor_proto, type_of
from .faults import find_faults, real_runs


def shrink(model, points, fault, seed, find=find_faults):
    """A model from which no single step removes more without losing this kind of fault, and its fault."""
    shrinking = True
    while shrinking:
        shrinking = False
        for name in [node.output[0] for node in reversed(model.graph.node)]:
            for smaller in _without(model, name, points):
                faults = find(smaller, real_runs(smaller, points), seed)
                if same := next((found for found in faults if found[:2] == fault[:2]), None):
                    model, fault, shrinking = smaller, same, True
                    break
    return model, fault


def _without(model, name, points):
    """Models that lack the node which makes `name`."""
    node = next((node for node in model.graph.node if node.output[0] == name), None)
    if node is None:
        return
    others = [other for other in model.graph.node if other.output[0] != name]
    yield _rebuilt(model, others)
    if len(node.output) > 1 or not any(name in names_read(other) for other in others):
        return
    for source in filter(None, node.input[:3]):
        yield _rebuilt(model, [_renamed(other, name, source) for other in others])
    runs = real_runs(model, points)
    samples = [run.values[name] for run in runs]
    if samples and isinstance(samples[0], np.ndarray):
        if samples[0].size <= 16:
            yield _rebuilt(model, others, initializers=[tensor_proto(name, samples[0])])
        symbols = {tuple(run.sizes[symbol] for run in runs): symbol for symbol in runs[0].sizes}
        shape = [symbols.get(sizes, sizes[0]) for sizes in zip(*[sample.shape for sample in samples])]
        yield _rebuilt(model, others, inputs=[helper.make_tensor_value_info(name, type_of(samples[0].dtype), shape)])


def _renamed(node, old, new):
    copy = onnx.NodeProto.FromString(node.SerializeToString())
    copy.input[:] = [new if name == old else name for name in node.input]
    return copy


def _rebuilt(model, nodes, inputs=(), initializers=()):
    """With the nodes that still have their inputs, and the inputs that still have a reader."""
    inputs, initializers = [*model.graph.input, *inputs], [*model.graph.initializer, *initializers]
    defined, kept = {value.name for value in (*inputs, *initializers)}, []
    for node in nodes:
        if defined.issuperset(names_read(node)):
            kept.append(node)
            defined.update(node.output)
    read = {name for node in kept for name in names_read(node)}
    graph = helper.make_graph(
        kept,
        "shrunk",
        [value for value in inputs if value.name in read],
        [onnx.ValueInfoProto(name=name) for node in kept for name in node.output if name not in read],
        [tensor for tensor in initializers if tensor.name in read],
    )
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
