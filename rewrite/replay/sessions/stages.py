"""Cutting a model into stages, so that only a part of its weights and tensors is in memory at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

from onnx import ModelProto, NodeProto, TensorProto, TypeProto

from infer.graph import SourceNode, stored_tensors

from ...ir.constants import data_bytes

MAX_STAGE_BYTES = 192 * 2**20
"""Of the weights of one stage, unless a single node reads more."""

_LEAST_IR_VERSION = 4
"""From this one on, an initializer need not be an input."""


class Stage(NamedTuple):
    nodes: list[NodeProto]
    reads: list[str]
    """What its nodes take from outside."""
    makes: list[str]


def mapped_bytes(tensors: Iterable[TensorProto]) -> int:
    """Of those that are in files."""
    return sum(data_bytes(tensor.data_type, prod(tensor.dims)) for tensor in tensors if tensor.external_data)


class StagedModel:
    """The model's nodes must be in an order in which they can run."""

    def __init__(self, model: ModelProto) -> None:
        self._model, graph = model, model.graph
        self._initializers = {tensor.name: tensor for tensor in graph.initializer}
        self._sparse = {sparse.values.name: sparse for sparse in graph.sparse_initializer}
        self._constants = {node.output[0]: node for node in graph.node if _is_constant(node)}

    def is_constant(self, name: str) -> bool:
        """Each stage that reads one holds it itself, as some kernels demand."""
        return name in self._initializers or name in self._sparse or name in self._constants

    def stages(self, max_nodes: int, outputs: Sequence[str]) -> list[Stage]:
        """The last one also reads the `outputs` that no stage makes."""
        stages = list(map(_stage, self._cut(max_nodes)))
        made = {name for stage in stages for name in stage.makes}
        if rest := [name for name in dict.fromkeys(outputs) if name not in made]:
            stages.append(Stage([], rest, rest))
        return stages

    def _cut(self, max_nodes: int) -> Iterator[list[SourceNode]]:
        nodes: list[SourceNode] = []
        weight = 0
        for node in [SourceNode(proto) for proto in self._model.graph.node if not _is_constant(proto)]:
            own = mapped_bytes(stored_tensors(self.model_of(_stage([node]), {}, ())))
            if nodes and (len(nodes) >= max_nodes or (own and weight + own > MAX_STAGE_BYTES)):
                yield nodes
                nodes, weight = [], 0
            nodes.append(node)
            weight += own
        if nodes:
            yield nodes

    def model_of(self, stage: Stage, inputs: Mapping[str, TypeProto], outputs: Iterable[str]) -> ModelProto:
        """`inputs` are the types of what it is fed, and all else that it reads is a constant."""
        source = self._model
        model = ModelProto(ir_version=max(source.ir_version, _LEAST_IR_VERSION), opset_import=source.opset_import)
        graph = model.graph
        graph.name = source.graph.name
        for name in stage.reads:
            if name in inputs:
                graph.input.add(name=name, type=inputs[name])
            elif name in self._initializers:
                graph.initializer.append(self._initializers[name])
            elif name in self._sparse:
                graph.sparse_initializer.append(self._sparse[name])
            elif name in self._constants:
                graph.node.append(self._constants[name])
        graph.node.extend(stage.nodes)
        for name in outputs:
            graph.output.add(name=name)
        if graph.output:
            model.functions.extend(source.functions)
        return model


def _is_constant(node: NodeProto) -> bool:
    return node.op_type == "Constant" and not node.domain and len(node.output) == 1


def _stage(nodes: Sequence[SourceNode]) -> Stage:
    makes = dict.fromkeys(name for node in nodes for name in node.outputs if name)
    reads = dict.fromkeys(name for node in nodes for name in (*node.inputs, *sorted(node.captures)))
    return Stage([node.proto for node in nodes], [name for name in reads if name and name not in makes], list(makes))
