"""Finding the old node that does what a new one does, where semantics do not settle it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from onnx import GraphProto

from infer.constraints import Constraint, Contradiction
from infer.dims import Condition, eq, negate
from infer.graph import SourceNode
from infer.solving import Scope, State

from ..algebra.casts import lossless
from ..semantics import Risk
from ..semantics.values import Value
from .equality import difference
from .steps import Side, has_bodies, operation

if TYPE_CHECKING:
    from .pool import Pool

MAX_CANDIDATES = 4

_REARRANGING = frozenset({"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"})
_SELECTING = frozenset({"Gather", "GatherElements", "Slice", "Split", "Expand", "Tile"})

Names: TypeAlias = MutableMapping[str, Value]


class Made(NamedTuple):
    """A node without semantics, which another can only equal by being the same."""

    node: SourceNode
    side: Side
    names: Names
    operands: Sequence[Value | None]
    results: Sequence[Value] = ()
    bodies: Mapping[str, Scope] | None = None
    """What the solver knows inside its subgraphs."""


def find_twin(pool: Pool, new: Made) -> Sequence[Value] | None:
    """The results of the same node on inputs that can be proved equal."""
    bodies = has_bodies(new.node)
    if not pool.opaque or not (new.side.new or bodies):
        return None
    suspects = {value for name in new.node.outputs for value in pool.suspects(name, new.side)}

    def promise(old: Made) -> tuple[bool, int, int]:
        unlike = sum(a is not b for a, b in zip(old.operands, new.operands))
        return suspects.isdisjoint(old.results), unlike, old.results[0].serial

    others = [old for old in pool.opaque.get(operation(new.node, new.side), ()) if not old.side.new]
    for old in sorted(others, key=promise)[: 1 if pool.discouraged else MAX_CANDIDATES]:
        pairs = [(a, b) for a, b in zip(old.operands, new.operands) if a and b]
        if (
            list(map(bool, old.operands)) == list(map(bool, new.operands))
            and not any(difference(pool.space, a, b, pool.findings) for a, b in pairs)
            and (not bodies or _same_bodies(pool, old, new))
        ):
            return old.results
    return None


def _same_bodies(pool: Pool, old: Made, new: Made) -> bool:
    graphs = [{a.name: [a.g] if a.HasField("g") else a.graphs for a in made.node.attributes} for made in (old, new)]
    return all(
        _same_body(pool.branch(), name, (old, first), (new, second))
        for name, bodies in graphs[0].items()
        for first, second in zip(bodies, graphs[1][name])
    )


def _same_body(pool: Pool, attribute: str, *sides: tuple[Made, GraphProto]) -> bool:
    """Whether two subgraphs agree on all the inputs that the old one may get."""
    (old, first), (new, second) = sides
    if (len(first.input), len(first.output)) != (len(second.input), len(second.output)):
        return False
    facts = old.bodies[attribute].tensors if old.bodies and attribute in old.bodies else {}
    inputs = [Value(x.name, facts[x.name].current() if x.name in facts else State()) for x in first.input]
    test = old.operands[0].listed if old.node.op_type == "If" and old.operands[0] else None
    outputs: list[list[Value]] = []
    try:
        if test and isinstance(test[0], Condition):
            pool.engine.store.add(Constraint(test[0] if attribute == "then_branch" else negate(test[0]), "a branch"))
        for made, graph in sides:
            own = {formal.name: value for formal, value in zip(graph.input, inputs)}
            side = replace(made.side, new=made is new, depth=made.side.depth + 1)
            outputs.append(pool.add_graph(graph, side, ChainMap(own, made.names)))
    except Contradiction:
        # An old body that fails whenever it runs asks nothing of the new one.
        return not outputs
    return not pool.doubts and not any(difference(pool.space, a, b, pool.findings) for a, b in zip(*outputs))


def was_taken(pool: Pool, risk: Risk) -> bool:
    """Whether the old side fails on all data that this fails on."""
    store, sources = pool.engine.store, set(_sources(risk.tensor, _REARRANGING | _SELECTING))
    alike = [other for other in pool.risks if other.kind == risk.kind and store.implies(eq(other.size, risk.size))]
    return any(not sources.isdisjoint(_sources(other.tensor, _REARRANGING)) for other in alike) or any(
        not difference(pool.space, other.tensor, risk.tensor, pool.findings) for other in alike[:MAX_CANDIDATES]
    )


def _sources(value: Value, op_types: frozenset[str]) -> Iterator[Value]:
    """A tensor, and those that it takes its elements from by these operators or by widening casts."""
    yield value
    while value.element and (
        value.op_type in op_types or (value.op_type == "Cast" and lossless(value.inputs[0].dtype, value.dtype))
    ):
        yield (value := value.inputs[0])
