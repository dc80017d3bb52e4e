"""Finding the patches that take a model to another opset. Nothing here changes the model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ..errors import Rejected, Skipped
from ..ir.graph import Model, Node, Value
from ..match.matching import Match
from ..match.patterns import Prim
from ..numerics.sensitivity import why_rounding_matters
from ..patch.checks import check_conversion
from ..patch.definition import Rule
from ..patch.harm.growth import growth
from ..patch.harm.precision import lost_precision
from ..patch.patch import Patch, upstream
from ..rounding import PRECISION
from .builder import ConvertingBuilder
from .forms import NodeForm
from .history import version_in
from .steps.definitions import by_schema
from .support import check_types, has_kernel, runs_as_function

_OF_THE_RUNTIME = frozenset({"SimplifiedLayerNormalization"})
"""ONNX Runtime has these in the standard domain, alike in every opset."""

_EARLY_IN_THE_RUNTIME = {"LayerNormalization": 17, "ThresholdedRelu": 10}
"""ONNX Runtime takes these before the opset that has them, with the meaning that they have there."""


class Unconverted(NamedTuple):
    """Why one node cannot be converted."""

    node: str
    op_type: str
    reason: str

    def __str__(self) -> str:
        return f"{self.op_type} node '{self.node}': {self.reason}" if self.op_type else self.reason


def plan(model: Model, opset: int) -> Iterator[Patch | Unconverted]:
    """For each node that cannot stay as it is, in evaluation order and with subgraphs last."""
    source = model.opset
    for node in model.graph.find():
        if node.domain or node.op_type in _OF_THE_RUNTIME:
            continue
        try:
            with model.reading_at(opset):
                patch = _patch_for(node, source)
            if patch is not None:
                yield patch
        except (Skipped, Rejected) as error:
            yield Unconverted(node.label, node.op_type, str(error))


@cache
def _rule(op_type: str) -> Rule:
    name = f"convert_{op_type.lower()}"
    return Rule(name, (Prim(op_type),), lambda m, new: None, group="opsets", shared=True, since=1, required=True)


def _patch_for(node: Node, source: int) -> Patch | None:
    opset, early = node.graph.model.opset, _EARLY_IN_THE_RUNTIME.get(node.op_type, 0)
    if max(source, opset) < early:
        return None
    if version_in(node.op_type, max(source, early)) is None:
        raise Skipped(f"opset {source} has no such operator, so its meaning is not known")
    read = NodeForm.of(node, max(source, early))
    if runs_as_function(node, source):
        with suppress(Skipped, Rejected):
            new = _builder_at(node)
            return _checked_patch(new, by_schema(read, new), needs_kernels=True)
    form, new = read.copy(), _builder_at(node)
    results = new.respell(form)
    if results is None and form == read.copy(opset=opset):
        if version_in(node.op_type, source) != version_in(node.op_type, opset):
            check_types([node], has_kernel(node, source))
        return None
    return _checked_patch(new, results or new.make(form), has_kernel(node, source))


def _builder_at(node: Node) -> ConvertingBuilder:
    return ConvertingBuilder(Match(node, node.outputs, {}))


def _checked_patch(new: ConvertingBuilder, results: list[Value | None], needs_kernels: bool) -> Patch:
    node = new.match.root
    patch = _patch(node, new, results)
    check_types(patch.nodes, needs_kernels)
    check_conversion(patch)
    patch.growth, patch.harm = growth(patch), _rounding(patch, new.rounds)
    if patch.harm and node.graph.model.limits.exact:
        raise Skipped(patch.harm)
    return patch


def _patch(node: Node, new: ConvertingBuilder, results: list[Value | None]) -> Patch:
    """Each output is replaced by that of a new node, which takes over its name."""
    pairs: list[tuple[Value, Value]] = []
    for old, value in zip(node.outputs, [*results, *[None] * len(node.outputs)]):
        if old.is_used:
            if value is None:
                raise Skipped(f"its output '{old.name}' has no counterpart")
            is_free = value.node in new.nodes and all(value is not taken for _, taken in pairs)
            pairs.append((old, value if is_free else new.Identity(value)))
    needed = set(upstream([value for _, value in pairs], lambda value: value.node in new.nodes))
    nodes = [made for made in new.nodes if made in needed]
    return Patch(_rule(node.op_type), node, [node], nodes, pairs, new.trial, opset=new.opset)


def _rounding(patch: Patch, rounds: bool) -> str | None:
    for old, _ in patch.replacements:
        if rounds and old.dtype in PRECISION and (reason := why_rounding_matters(old)):
            return f"its definition may give other last bits in '{old.name}', and {reason}"
    return lost_precision(patch)
