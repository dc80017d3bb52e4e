"""Changes that make a model ready to be run, and its runs repeatable."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from math import prod
from pathlib import Path
from zlib import crc32

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from infer.graph import (
    SourceNode,
    absent_identity,
    data_file,
    evaluation_order,
    from_array,
    graphs_in,
    numpy_type,
    read_array,
    to_array,
)

from ..ir.constants import Array
from ..operators import may_be_random
from .sessions.weights import LARGE, WeightFile


def named_constants(model: ModelProto) -> Iterator[tuple[str, TensorProto]]:
    """Initializers, and the tensors in attributes under the name of their node's output."""
    for graph in graphs_in(model.graph):
        for tensor in graph.initializer:
            yield tensor.name, tensor
        for node in graph.node:
            for attribute in node.attribute:
                if attribute.HasField("t") and node.output:
                    yield node.output[0], attribute.t


def free_inputs(model: ModelProto) -> list[str]:
    """Those that have no default."""
    stored = {tensor.name for tensor in model.graph.initializer}
    return [value.name for value in model.graph.input if value.name not in stored]


def without_claims(model: ModelProto) -> ModelProto:
    """A copy without the declared shapes of its outputs and inner tensors."""
    bare = ModelProto()
    bare.CopyFrom(model)
    for graph in graphs_in(bare.graph):
        del graph.value_info[:]
    for value in bare.graph.output:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    return bare


def fill_absent_weights(model: ModelProto, folder: Path | None, file: WeightFile) -> set[Hashable]:
    """Gives noise to the tensors whose file is absent, and returns what identifies them."""
    absent = set()
    for name, tensor in named_constants(model):
        if tensor.data_location == TensorProto.EXTERNAL and data_file(tensor, folder) is None:
            absent.add(identity := absent_identity(name, tensor))
            file.store(tensor, identity, partial(_noise_data, tensor, seed=crc32(repr(identity).encode())))
    return absent


def embed_small_weights(model: ModelProto, folder: Path | None) -> None:
    """The runtime's shape inference reads no file."""
    for _, tensor in named_constants(model):
        if tensor.data_location == TensorProto.EXTERNAL and prod(tensor.dims) <= LARGE:
            tensor.CopyFrom(from_array(read_array(tensor, folder), tensor.name))


def _noise_data(tensor: TensorProto, seed: int) -> bytes:
    return from_array(_noise(tensor, seed)).raw_data


def _noise(tensor: TensorProto, seed: int) -> Array:
    """Scaled as weights are at the start of training, so that a deep model neither overflows nor dies out."""
    random = np.random.default_rng(seed)
    dtype, dims = numpy_type(tensor.data_type), tuple(tensor.dims)
    if dtype.kind in "iub":
        return random.integers(0, 2 if dtype.itemsize > 1 else 20, dims).astype(dtype)
    if len(dims) < 2:
        return np.asarray(random.uniform(0.5, 1, dims)).astype(dtype)
    fan_in = np.prod(dims[1:]) if len(dims) > 2 else max(dims)
    return np.asarray(random.standard_normal(dims, np.float32) / np.float32(np.sqrt(max(fan_in, 1))), dtype)


def seed_random_nodes(model: ModelProto, renamed: Mapping[str, str]) -> set[tuple[str, str]]:
    """Gives each a seed that follows from the name of its output, and returns those names with the operators.

    An output that a rewrite has `renamed` goes by the name that it had.
    """
    nodes = [node for body in graphs_in(model) for node in body.node]
    false_constants = {name for name, tensor in named_constants(model) if _is_false(tensor)}
    found = set()
    for node in nodes:
        if not node.output or not _is_random(node, false_constants):
            continue
        name = renamed.get(node.output[0], node.output[0])
        found.add((name, node.op_type))
        if not node.domain and all(attribute.name != "seed" for attribute in node.attribute):
            seed = crc32(name.encode()) % 2**20
            node.attribute.append(helper.make_attribute("seed", seed if node.op_type == "Dropout" else float(seed)))
    return found


def _is_false(tensor: TensorProto) -> bool:
    return tensor.data_type == TensorProto.BOOL and not tensor.external_data and not to_array(tensor).any()


def _is_random(node: NodeProto, false_constants: set[str]) -> bool:
    if node.op_type == "Dropout":
        training_mode = node.input[2] if len(node.input) > 2 else ""
        return bool(training_mode) and training_mode not in false_constants
    return may_be_random(node.op_type)


def sort_nodes(graph: GraphProto) -> list[SourceNode]:
    """Puts the nodes in an order in which they can be run, and returns them."""
    given = {value.name for value in graph.input}
    given |= {tensor.name for tensor in graph.initializer}
    given |= {sparse.values.name for sparse in graph.sparse_initializer}
    nodes = evaluation_order(list(map(SourceNode, graph.node)), [value.name for value in graph.output], given)
    copies = [NodeProto.FromString(node.proto.SerializeToString()) for node in nodes]
    del graph.node[:]
    graph.node.extend(copies)
    return nodes


def in_double_precision(model: ModelProto, folder: Path | None, file: WeightFile) -> ModelProto:
    """A copy with doubles wherever the model has floats. A cast to single precision still rounds."""
    wide = ModelProto()
    wide.CopyFrom(model)
    for _, tensor in named_constants(wide):
        if tensor.data_type == TensorProto.FLOAT:
            data = read_array(tensor, folder).astype("<f8")
            tensor.CopyFrom(TensorProto(name=tensor.name, data_type=TensorProto.DOUBLE, dims=tensor.dims))
            file.add(tensor, data.tobytes())
    for graph in graphs_in(wide.graph):
        for value in (*graph.input, *graph.output):
            if value.type.tensor_type.elem_type == TensorProto.FLOAT:
                value.type.tensor_type.elem_type = TensorProto.DOUBLE
        for at, node in reversed(list(enumerate(graph.node))):
            if node.op_type == "GroupNormalization" and all(item.name != "stash_type" for item in node.attribute):
                node.attribute.append(helper.make_attribute("stash_type", TensorProto.DOUBLE))
            if _makes_single_precision(node):
                name = node.output[0]
                node.output[0] = f"{name} in single precision"
                graph.node.insert(at + 1, helper.make_node("Cast", node.output[:1], [name], to=TensorProto.DOUBLE))
    return wide


def _makes_single_precision(node: NodeProto) -> bool:
    """Whether its output is float whatever the types of its inputs."""
    attributes = {attribute.name: attribute for attribute in node.attribute}
    if node.op_type == "Cast":
        return "to" in attributes and attributes["to"].i == TensorProto.FLOAT
    if node.op_type == "ConstantOfShape":
        return not attributes
    return "value_float" in attributes or "value_floats" in attributes
