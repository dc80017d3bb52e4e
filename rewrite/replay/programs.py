"""Running a model on given inputs: by ONNX Runtime if it is installed, and otherwise by onnx's reference evaluator."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias
from zlib import crc32

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from infer.graph import SourceNode, evaluation_order, subgraphs

from ..ir.constants import Stored
from ..operators import may_be_random
from ..proof.algebra.numeric import Array
from ..proof.kernel.stored import reference
from ..proof.semantics import MEANINGS

Feeds: TypeAlias = Mapping[str, Array]
Runner: TypeAlias = Callable[[Feeds], dict[str, Any]]

RUNTIME, REFERENCE = "ONNX Runtime", "onnx.reference"


class Unavailable(Exception):
    """The runtime cannot tell what the model does."""


class Failure(Exception):
    """The model fails on these inputs."""


def runtimes() -> list[str]:
    return [RUNTIME, REFERENCE] if find_spec("onnxruntime") else [REFERENCE]


def graphs(graph: GraphProto) -> Iterator[GraphProto]:
    work = [graph]
    while work:
        yield (current := work.pop())
        work += [inner for node in current.node for inner in subgraphs(node.attribute)]


def named_constants(model: ModelProto) -> Iterator[tuple[str, TensorProto]]:
    for graph in graphs(model.graph):
        yield from ((tensor.name, tensor) for tensor in graph.initializer)
        yield from ((n.output[0], a.t) for n in graph.node for a in n.attribute if a.HasField("t") and n.output)


def without_claims(model: ModelProto) -> ModelProto:
    """A copy without the declared shapes of its outputs and inner tensors."""
    bare = ModelProto()
    bare.CopyFrom(model)
    for graph in graphs(bare.graph):
        del graph.value_info[:]
    for value in bare.graph.output:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    return bare


def _stand_in(name: str, tensor: TensorProto) -> Array:
    """Noise for a tensor whose file is absent, the same wherever the same tensor is meant."""
    random = np.random.default_rng(crc32(repr(reference(name, tensor)).encode()))
    kind, dims = helper.tensor_dtype_to_np_dtype(tensor.data_type), tuple(tensor.dims)
    if kind.kind in "iub":
        return random.integers(0, 2 if kind.itemsize > 1 else 20, dims).astype(kind)
    if len(dims) < 2:
        return np.asarray(random.uniform(0.5, 1, dims)).astype(kind)
    fan_in = np.prod(dims[1:]) if len(dims) > 2 else max(dims)
    return np.asarray(random.standard_normal(dims, np.float32) / np.float32(np.sqrt(max(fan_in, 1))), kind)


def _is_false(tensor: TensorProto) -> bool:
    return tensor.data_type == TensorProto.BOOL and not numpy_helper.to_array(tensor).any()


def _seed_random_nodes(model: ModelProto) -> set[tuple[str, str]]:
    """Gives each a seed that follows from the name of its output, and returns those names with the operators."""
    nodes = [node for graph in graphs(model.graph) for node in graph.node]
    nodes += [node for function in model.functions for node in function.node]
    draws, off = set(), {name for name, tensor in named_constants(model) if _is_false(tensor)}
    for node in nodes:
        if (
            may_be_random(node.op_type)
            and node.output
            and (node.op_type != "Dropout" or set(node.input[2:]) - off - {""})
        ):
            draws.add((node.output[0], node.op_type))
            seed = crc32(node.output[0].encode()) % 2**20
            if not node.domain and all(attribute.name != "seed" for attribute in node.attribute):
                node.attribute.append(helper.make_attribute("seed", seed if node.op_type == "Dropout" else float(seed)))
    return draws


class Program:
    """A model that is ready to run: sorted, and with its weights inside."""

    def __init__(self, model: ModelProto, folder: Path | None, runtime: str) -> None:
        self.model, self.runtime = without_claims(model), runtime
        self.absent: set[object] = set()
        graph = self.model.graph
        for name, tensor in named_constants(self.model):
            if tensor.data_location == TensorProto.EXTERNAL:
                if (array := Stored(tensor, folder).read()) is None:
                    self.absent.add(reference(name, tensor))
                    array = _stand_in(name, tensor)
                tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
        self.draws = _seed_random_nodes(self.model)
        stored = {tensor.name for tensor in graph.initializer} | {s.values.name for s in graph.sparse_initializer}
        self.inputs = [value.name for value in graph.input]
        self.outputs = [value.name for value in graph.output]
        self.nodes = evaluation_order(list(map(SourceNode, graph.node)), self.outputs, {*self.inputs, *stored})
        ordered = [NodeProto.FromString(node.proto.SerializeToString()) for node in self.nodes]
        del graph.node[:]
        graph.node.extend(ordered)
        self.run = self._load(self.model, self.outputs, runtime)

    @cached_property
    def noiseless(self) -> bool:
        """It only moves, compares and casts its elements."""
        kinds = {(node.domain, node.op_type) for node in self.nodes} - {("", "Constant"), ("", "Identity")}
        return all(not domain and name in MEANINGS and not MEANINGS[name].rounds for domain, name in kinds)

    @cached_property
    def rounds_integers(self) -> bool:
        """It has operators that runtimes compute in floating point even on integers."""
        return any(node.op_type.startswith(("Reduce", "Gemm", "Pow", "Mod")) for node in self.nodes)

    @cached_property
    def trace(self) -> Runner:
        """Gives every tensor of the main graph."""
        return self._load(self.model, [name for node in self.nodes for name in node.outputs if name], self.runtime)

    @cached_property
    def precise(self) -> Runner:
        """Computes in double precision wherever the model has single."""
        model = _widened(self.model)
        runners = []
        for runtime in runtimes()[runtimes().index(self.runtime) :]:
            try:
                runners.append(self._load(model, self.outputs, runtime))
                break
            except (Unavailable, Failure):
                continue

        def run(feeds: Feeds) -> dict[str, Any]:
            if not runners or self.draws:
                raise Unavailable
            return runners[0]({name: x.astype(np.float64) if x.dtype == np.float32 else x for name, x in feeds.items()})

        return run

    def _load(self, model: ModelProto, names: list[str], runtime: str) -> Runner:
        load = _by_runtime if runtime == RUNTIME else _by_reference
        loaded = load(model, names)

        def run(feeds: Feeds) -> dict[str, Any]:
            # A session's random numbers go on from run to run.
            fresh = load(model, names) if self.draws else loaded
            return dict(zip(names, fresh({name: feeds[name] for name in self.inputs if name in feeds})))

        return run


def _by_runtime(model: ModelProto, names: list[str]) -> Callable[[Feeds], list[Any]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads, options.enable_mem_reuse = 4, 1, False
    declared = [value.name for value in model.graph.output]
    model.graph.output.extend(ValueInfoProto(name=name) for name in names if name not in declared)
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:  # the runtime's exceptions share no base of their own
        raise (Failure if "InferenceError" in str(error) else Unavailable)(_gist(error)) from None
    finally:
        del model.graph.output[len(declared) :]

    def run(feeds: Feeds) -> list[Any]:
        try:
            return list(session.run(names, feeds)) if names else []
        except Exception as error:
            lacking = not str(error).startswith("[ONNXRuntimeError]") or any(
                sign in str(error) for sign in ("NOT_IMPLEMENTED", "Failed to allocate")
            )
            raise (Unavailable if lacking else Failure)(_gist(error)) from None

    return run


def _by_reference(model: ModelProto, names: list[str]) -> Callable[[Feeds], list[Any]]:
    from onnx.reference import ReferenceEvaluator

    from ..proof.corrections import corrected_operators

    try:
        evaluator = ReferenceEvaluator(model, new_ops=corrected_operators())
    except Exception as error:  # the evaluator has no exceptions of its own
        raise Unavailable(_gist(error)) from None

    def run(feeds: Feeds) -> list[Any]:
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                return list(evaluator.run(names, dict(feeds)))
        except Exception as error:
            raise (Unavailable if isinstance(error, NotImplementedError | MemoryError) else Failure)(
                _gist(error)
            ) from None

    return run


def _gist(error: Exception) -> str:
    return " ".join(str(error).split())[:400]


def _widened(model: ModelProto) -> ModelProto:
    """A cast to single precision still rounds."""
    wide = ModelProto()
    wide.CopyFrom(model)
    for _, tensor in named_constants(wide):
        if tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float64), tensor.name))
    for graph in graphs(wide.graph):
        for value in (*graph.input, *graph.output):
            if value.type.tensor_type.elem_type == TensorProto.FLOAT:
                value.type.tensor_type.elem_type = TensorProto.DOUBLE
        for at, node in reversed(list(enumerate(graph.node))):
            if node.op_type == "GroupNormalization" and all(a.name != "stash_type" for a in node.attribute):
                node.attribute.append(helper.make_attribute("stash_type", TensorProto.DOUBLE))
            given = {attribute.name: attribute.i for attribute in node.attribute}
            literal = (
                "value_float" in given or "value_floats" in given or (node.op_type == "ConstantOfShape" and not given)
            )
            if literal or (node.op_type == "Cast" and given.get("to") == TensorProto.FLOAT):
                name, node.output[0] = node.output[0], f"{node.output[0]} in single precision"
                graph.node.insert(at + 1, helper.make_node("Cast", node.output[:1], [name], to=TensorProto.DOUBLE))
    return wide
