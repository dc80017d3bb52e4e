"""Keeping a model loadable whatever sizes it declares.

A runtime infers shapes as it loads a model, in every branch, taken or not. Once it sees enough sizes, it finds the
fault in a Squeeze that is only reached if a dim is 1, or misjudges a node that its kernels run, and refuses the whole
model. So such a subgraph or node gets its values through a shield: a Loop of no iterations, which changes no value and
whose results have no static shape.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from ..constraints.store import Contradiction
from ..errors import FactoidError
from ..graph.nesting import free_names, graphs_in, subgraphs
from ..graph.schemas import find_schema
from ..solver import Scope, Site, Tensor
from ..solving import PausedCollector, solve
from .loader import has_unlike_branches, operands_to_hide, suspects

MARK = "factoid.unshaped"

_WIDE_IN, _WIDE_OUT = ":wide", ":wide_out"


def keep_loadable(model: ModelProto, folder: Path | None) -> None:
    """Adds the shields that a model needs, going by its own declarations as a runtime does."""
    with PausedCollector(), suppress(Contradiction, FactoidError):
        solution = solve(model, folder=folder)
        solution.hold_nodes()
        Shields(model).add(model.graph, solution.scope)
        solution.release()


def is_shield(site: Site) -> bool:
    return site.op_type in ("Loop", "Cast") and site.node.proto.doc_string == MARK


def tensors_of_shield(loop: Site) -> list[str]:
    """Those that must stay undeclared, with the results of its Casts."""
    names = [name.removesuffix(_WIDE_OUT) for name in loop.node.outputs]
    return [loop.node.inputs[0], *loop.node.outputs, *names, *[name + _WIDE_IN for name in names]]


class Shields:
    """Adds shields to one model."""

    def __init__(self, model: ModelProto) -> None:
        self._model = model

    def add(self, graph: GraphProto, scope: Scope) -> None:
        """To a graph and those inside it. It leaves the nodes in evaluation order."""
        ahead: dict[Site, list[NodeProto]] = {}
        for position, site in suspects(scope.listed):
            if site.form.results is None and not is_shield(site):
                self._add_to_bodies(graph.node[position], site)
            if operands := operands_to_hide(site):
                hidden, ahead[site] = self._hide([x for x in operands if not _is_hidden(x.name, scope)], scope)
                _rename_reads([graph.node[position]], hidden)
        if ahead or not scope.is_sorted:
            own = dict(zip(scope.listed, graph.node))
            order = scope.listed if scope.is_sorted else scope.sites
            _set_nodes(graph, [node for site in order for node in (*ahead.get(site, ()), own[site])])

    def _add_to_bodies(self, node: NodeProto, site: Site) -> None:
        are_unlike = has_unlike_branches(site)
        for attribute in node.attribute:
            if body := (site.bodies or {}).get(attribute.name):
                self.add(attribute.g, body)
                if are_unlike:
                    self._hide_outputs(attribute.g, body)
            elif site.operator.known and attribute.HasField("g"):
                _forget_shapes(attribute.g, site.op_type)
                self._cut_off(attribute.g, site.scope)

    def _cut_off(self, graph: GraphProto, around: Scope) -> None:
        """`graph` cannot run on the facts of the scope `around` it."""
        readers = [node for node in graph.node if node.doc_string != MARK]
        read = free_names(GraphProto(node=readers)) & free_names(graph)
        hidden, nodes = self._hide([around[name] for name in sorted(read) if _is_newly_shaped(name, around)], around)
        _rename_reads(readers, hidden)
        _set_nodes(graph, [*nodes, *graph.node])

    def _hide_outputs(self, graph: GraphProto, scope: Scope) -> None:
        names = dict.fromkeys(value.name for value in graph.output if not _is_hidden(value.name, scope))
        hidden, nodes = self._hide([scope[name] for name in names], scope)
        graph.node.extend(nodes)
        for value in graph.output:
            value.name = hidden.get(value.name, value.name)
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")

    def _hide(self, tensors: Iterable[Tensor], scope: Scope) -> tuple[dict[str, str], list[NodeProto]]:
        """The names under which the tensors have no shape, and the nodes that define them."""
        types = {tensor.name: tensor.dtype for tensor in tensors if _can_be_carried(tensor.dtype, scope)}
        if not types:
            return {}, []
        stem = next(self._stems)
        hidden = {name: f"{stem}/{name}" for name in types}
        return hidden, _shield(stem, hidden, types)

    @cached_property
    def _stems(self) -> Iterator[str]:
        names = [name for graph in graphs_in(self._model) for node in graph.node for name in node.output]
        taken = {name.partition("/")[0] for name in names if name.startswith(MARK)}
        return (stem for number in count() if (stem := f"{MARK}.{number}") not in taken)


def _defining_scope(name: str, scope: Scope) -> Scope:
    while scope.parent and name not in scope.tensors:
        scope = scope.parent
    return scope


def _is_hidden(name: str, scope: Scope) -> bool:
    producer = _defining_scope(name, scope)[name].producer
    return producer is not None and is_shield(producer)


def _is_newly_shaped(name: str, around: Scope) -> bool:
    """Constants stay in sight: the runtime knew them before, and some operators need that."""
    if not around[name].dtype or around[name].known_rank is None:
        return False
    scope = _defining_scope(name, around)
    tensor = scope[name]
    if tensor.producer:
        return tensor.producer.op_type != "Constant"
    return tensor.is_input or scope.parent is not None


def _can_be_carried(dtype: int, scope: Scope) -> bool:
    loop = find_schema("", "Loop", scope.opsets.get("", 0))
    allowed = [rule.allowed_type_strs for rule in loop.type_constraints if rule.type_param_str == "V"] if loop else []
    return any(f"tensor({TensorProto.DataType.Name(dtype).lower()})" in types for types in allowed)


def _forget_shapes(graph: GraphProto, op_type: str) -> None:
    """Of a subgraph that cannot run, whose declarations were never checked."""
    for inner in graphs_in(graph):
        del inner.value_info[:]
        if inner is graph and op_type != "If":
            # With no iteration, a stacked output has the shape that the body declares.
            continue
        for value in inner.output:
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")


def _set_nodes(graph: GraphProto, nodes: Iterable[NodeProto]) -> None:
    """The nodes may be the graph's own."""
    copies = GraphProto(node=nodes)
    del graph.node[:]
    graph.node.extend(copies.node)


def _rename_reads(nodes: Iterable[NodeProto], names: Mapping[str, str]) -> None:
    for node in nodes:
        node.input[:] = [names.get(name, name) for name in node.input]
        for inner in subgraphs(node.attribute):
            _rename_reads(inner.node, {name: names[name] for name in free_names(inner) & names.keys()})


def _shield(stem: str, hidden: dict[str, str], types: dict[str, int]) -> list[NodeProto]:
    """Half precision passes in single, as the runtime carries it from node to node. It would be rounded otherwise."""
    before, after, through = [], [], dict[str, tuple[str, int]]()
    for name, result in hidden.items():
        if types[name] == TensorProto.FLOAT16:
            wide, passed = result + _WIDE_IN, result + _WIDE_OUT
            before.append(helper.make_node("Cast", [name], [wide], doc_string=MARK, to=TensorProto.FLOAT))
            after.append(helper.make_node("Cast", [passed], [result], doc_string=MARK, to=types[name]))
            through[wide] = passed, TensorProto.FLOAT
        else:
            through[name] = result, types[name]
    return [*before, *_passed_through(stem, through), *after]


def _passed_through(stem: str, through: Mapping[str, tuple[str, int]]) -> list[NodeProto]:
    """`through` has the name and the type that each tensor comes out with."""
    declare = helper.make_tensor_value_info
    carried: list[tuple[str, int, list[int] | None]] = [(f"{stem}:go", TensorProto.BOOL, [])]
    carried += [(result, dtype, None) for result, dtype in through.values()]
    body = helper.make_graph(
        [helper.make_node("Identity", [f"{name}:in"], [f"{name}:out"]) for name, _, _ in carried],
        MARK,
        [
            declare(f"{stem}:i", TensorProto.INT64, []),
            *[declare(f"{name}:in", dtype, shape) for name, dtype, shape in carried],
        ],
        [declare(f"{name}:out", dtype, None) for name, dtype, _ in carried],
    )
    trips, results = f"{stem}:trips", [result for result, _ in through.values()]
    return [
        helper.make_node("Constant", [], [trips], value=helper.make_tensor(trips, TensorProto.INT64, [], [0])),
        helper.make_node("Loop", [trips, "", *through], results, doc_string=MARK, body=body),
    ]
