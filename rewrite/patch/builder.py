"""Making the nodes of a patch. Nothing that is made here is part of the graph until the patch is committed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import AttributeProto, GraphProto, helper

from infer.constraints import Contradiction
from infer.dims import Cond, Dim, substitute, symbol, symbols_of
from infer.facts import DTypeLike, type_number
from infer.graph import from_array, graphs_in, is_beyond_schemas, numpy_type, opset_versions
from infer.solving import Tensor

from ..errors import Rejected, Skipped
from ..ir import schemas
from ..ir.editing import adopt
from ..ir.graph import Graph, Model, Node, Value
from ..ir.names import split_operator
from ..ir.reading import read_copy
from ..match import patterns
from ..match.matching import Match
from ..wording import counted
from .inference import Trial


class Builder:
    """`new.Add(x, 1)` makes a node and returns its output, with the facts inferred.

    A number or a list becomes a constant of the type that the operator wants. A keyword such as `axes=[0]` becomes
    an attribute or an input, whichever the model's opset has; one that is None is left out. An operator of a
    domain that the model lacks brings in that domain.
    """

    __slots__ = ("_match", "_trial", "assumes", "expands", "inlined", "nodes", "proof_inputs")

    def __init__(self, match: Match) -> None:
        self._match = match
        self._trial: Trial | None = None
        self.nodes: list[Node] = []
        self.inlined: Graph | None = None
        self.expands = False
        self.assumes: list[Cond] = []
        self.proof_inputs: tuple[Value, ...] | None = None

    def __getattr__(self, op_type: str) -> Callable[..., Value]:
        if not op_type[0].isupper():
            raise AttributeError(f"the builder has no '{op_type}'; an operator's name starts with a capital")
        return partial(self.op, op_type)

    def __repr__(self) -> str:
        return f"<Builder at {self._match.root}: {counted(len(self.nodes), 'new node')}>"

    @property
    def trial(self) -> Trial | None:
        """The solver that inferred the new nodes, if there are any."""
        return self._trial

    def has(self, op_type: str) -> bool:
        """Whether the model's opset has an operator, or for one of another domain, whether it imports that."""
        domain, name = split_operator(op_type)
        version = self._match.graph.model.opsets.get(domain)
        return version is not None and (bool(domain) or schemas.schema(domain, name, version).exists)

    def import_domain(self, domain: str, version: int) -> None:
        """Says which version of a domain the new nodes need. The patch is skipped if the model has another."""
        imported = self._match.graph.model.opsets.setdefault("" if domain == "ai.onnx" else domain, version)
        if imported != version:
            raise Skipped(f"the model imports version {imported} of {domain or 'ai.onnx'}, not {version}")

    def assume_nonempty(self, *dims: Dim) -> None:
        """For a kernel that refuses empty tensors. If the patch is applied, the contract says that these are not 0.

        Only a size of the inputs that would make one of them 0 is ruled out, so `past + seq` leaves `past` alone.
        """
        graph = self._match.graph
        store, trial = graph.store, self._started()
        for dim in dims:
            factors = [symbol(name) for name in sorted(symbols_of(dim)) if substitute(dim, {name: 0}) == 0]
            needed = [size >= 1 for size in factors if store.symbols.of_inputs(size) and not store.implies(size >= 1)]
            try:
                trial.assume(needed)
            except Contradiction:
                raise Skipped("the fused kernel refuses empty tensors, and the model runs on no others") from None
            self.assumes += needed
        for dim in dims:
            if not trial.store.implies(dim >= 1):
                shown = graph.model.solution.names.dim(dim)
                raise Skipped(f"the fused kernel refuses empty tensors, and {shown} may be 0")

    def require_proof(self, *values: Value) -> None:
        """The patch is a guess, and is skipped unless the prover accepts it. It is shown how the `values` are made."""
        self.proof_inputs = (*(self.proof_inputs or ()), *values)

    def _started(self) -> Trial:
        self._trial = self._trial or Trial(self._match.graph)
        return self._trial

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None, name: str = "constant") -> Value:
        """Without a `dtype`, an array keeps its own, and Python's numbers become int64 or float32."""
        return self._match.graph.model.constant(_as_array(data, dtype), name)

    def op(self, op_type: str, *inputs: Any, **attributes: Any) -> Value:
        """The same as `new.OpType(...)`. An operator of another domain is written `com.microsoft::Gelu`."""
        return self.outputs(op_type, 1, *inputs, **attributes)[0]

    def like(self, node: Node, *inputs: Any, **changes: Any) -> Value:
        """The operator of `node` on other inputs, with its attributes but for `changes`."""
        kept = {attribute.name: attribute for attribute in node.attributes}
        return self.op(node.operator, *inputs, **{**kept, **changes})

    def outputs(self, op_type: str, count: int, /, *inputs: Any, **attributes: Any) -> list[Value]:
        """Makes a node with `count` outputs."""
        root, graph = self._match.root, self._match.graph
        domain, name = split_operator(op_type)
        if domain and domain not in graph.model.opsets:
            self.import_domain(domain, _usual_version(domain, graph.model))
        if not self.has(op_type):
            if _is_misspelt(graph.model, name):
                raise ValueError(f"no operator is named '{op_type}'")
            raise Skipped(f"the model's opsets have no {op_type}")
        label = graph.model.claim(f"{root.label.partition('~')[0]}~{name}")
        node = Node(graph, name, domain, label, ())
        given, node.attributes = _sort_arguments(node, inputs, attributes)
        node.inputs = self._operands(node.schema, given)
        for index in range(count):
            output = graph.model.claim(f"{label}:{index}")
            node.outputs.append(Value(output, graph, Tensor(output, graph.engine), node, index))
        self._add(node)
        return list(node.outputs)

    def _add(self, node: Node) -> None:
        for value, tensor in zip(node.outputs, self._started().infer(node)):
            value.tensor = tensor
        node.sealed = True
        self.nodes.append(node)

    def expand(self, body: GraphProto, values: Mapping[str, Value]) -> list[Value]:
        """Copies nodes that the matched one stands for, which read the `values` by name. Returns their outputs."""
        graph = self._match.graph
        if any(inner.sparse_initializer for inner in graphs_in(body)):
            raise Skipped("a subgraph with a sparse initializer cannot be copied")
        self.expands = True
        with graph.model.guard.building():
            copy = read_copy(body, self._match.root, values)
            for node in adopt(copy, graph):
                node.live = False
                self._add(node)
        return list(copy.outputs)

    def inline(self, body: Graph) -> list[Value]:
        """Moves the nodes of a subgraph of the matched node, which takes no inputs, out of it. Returns its outputs."""
        if body.owner is not self._match.root or body.inputs or self.inlined:
            raise ValueError("only one subgraph of the matched node, without inputs, can be inlined")
        self.inlined = body
        return list(body.outputs)

    def build(self, item: Value | patterns.Pattern) -> Value:
        """The value of a replacement that is written as a pattern: captures, `Call`s and new constants."""
        match = self._match
        if isinstance(item, Value):
            return item
        if item in match or (item.name and item.name in match):
            return match[item if item in match else str(item.name)]
        if isinstance(item, patterns.NewParameter):
            return match.graph.model.constant(_as_array(item.value, None), item.label, shared=False)
        if isinstance(item, patterns.NewTensor | patterns.Imm):
            return self.constant(item.value)
        if isinstance(item, patterns.Call) and len(item.ops) == 1:
            return self.op(min(item.ops), *item.inputs, **item.attributes)
        raise ValueError(f"{item} is neither a capture nor something to build")

    def _operands(self, schema: schemas.Schema, given: list[Any]) -> list[Value | None]:
        """Python's numbers take the type that the schema wants, or that of a value with the same type variable."""
        items = [self._resolved(item) for item in given]
        wanted = [schema.input_type(position) for position in range(len(items))]
        bound = {name: item.dtype for name, item in zip(wanted, items) if name and isinstance(item, Value)}
        operands: list[Value | None] = []
        for name, item in zip(wanted, items):
            if item is None or isinstance(item, Value):
                operands.append(item)
            elif isinstance(item, np.ndarray | np.generic):
                operands.append(self.constant(item))
            elif name.startswith("tensor("):
                operands.append(self.constant(item, name))
            else:
                operands.append(self.constant(item, bound.get(name) or None))
        while operands and operands[-1] is None:
            operands.pop()
        return operands

    def _resolved(self, item: Any) -> Any:
        """A `NewTensor` stays plain data for now, so that it too takes the type of the other inputs."""
        if isinstance(item, patterns.NewTensor):
            return item.value
        return self.build(item) if isinstance(item, patterns.Pattern) else item


def _usual_version(domain: str, model: Model) -> int:
    """The one that the model's functions import, or that ONNX released with the model's opset, or else 1."""
    for function in model.source.functions:
        if version := opset_versions(function.opset_import).get(domain):
            return version
    if domain == "ai.onnx.ml":
        # A row holds a release of ONNX, its IR version, its opset, and its version of this domain.
        released = [row[3] for row in helper.VERSION_TABLE if row[2] <= model.opset]
        return max(released, default=1)
    return 1


def _as_array(data: ArrayLike, dtype: DTypeLike | None) -> np.ndarray[Any, Any]:
    array = np.array(data)
    if dtype is None:
        if isinstance(data, np.ndarray | np.generic) or array.dtype.kind != "f":
            return array
        # numpy makes float64 of Python's floats, and of an empty list too.
        return array.astype(np.float32 if array.size else np.int64)
    typed = array.astype(numpy_type(type_number(dtype)))
    if typed.dtype.kind in "iub" and not np.array_equal(typed, array):
        raise Rejected(f"{array} cannot be held as {typed.dtype}")
    return typed


def _is_misspelt(model: Model, op_type: str, argument: str | None = None) -> bool:
    """The installed onnx cannot tell this of an opset that is later than itself."""
    return not schemas.ever_has(op_type, argument) and not is_beyond_schemas("", model.opset)


def _sort_arguments(node: Node, inputs: Sequence[Any], named: dict[str, Any]) -> tuple[list[Any], list[AttributeProto]]:
    """The inputs and the attributes of a node: each keyword becomes whichever the opset has."""
    schema, given, attributes = node.schema, list(inputs), []
    for name, item in sorted(named.items()):
        if item is None:
            continue
        if name in schema.positions and name not in schema.attributes:
            given += [None] * (schema.positions[name] + 1 - len(given))
            given[schema.positions[name]] = item
        elif schema.exists and name not in schema.attributes:
            if not node.domain and _is_misspelt(node.graph.model, node.op_type, name):
                raise ValueError(f"{node.op_type} has no attribute or input '{name}'")
            raise Skipped(f"{node.op_type} takes no '{name}' in opset {node.graph.model.opset}")
        else:
            kind = schema.attributes.get(name)
            attributes.append(_attribute(name, item, None if kind is None else int(kind)))
    return given, attributes


def _attribute(name: str, item: Any, kind: Any) -> AttributeProto:
    if isinstance(item, Value):
        array = item.array
        if array is None:
            raise Skipped(f"'{name}' is an attribute in this opset, so it must be a constant")
        item = array if kind == AttributeProto.TENSOR else array.tolist()
    if isinstance(item, AttributeProto):
        if item.HasField("g") or item.graphs:
            raise Skipped("a node with a subgraph cannot be built")
        return item
    if isinstance(item, np.ndarray):
        item = from_array(item) if kind == AttributeProto.TENSOR else item.tolist()
    if kind == AttributeProto.FLOAT:
        item = float(item)
    return helper.make_attribute(name, item, attr_type=kind)
