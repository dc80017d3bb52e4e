"""The places where a node takes elements for positions in a table."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from infer.dims import Cond, Dim
from infer.kit.shapes import nonempty
from infer.solver import Pending, Site, Tensor

from ..axes import indexed_axes

_ALONG_AN_AXIS = {
    ("", "Gather"): "axis",
    ("", "GatherElements"): "axis",
    ("", "Scatter"): "axis",
    ("", "ScatterElements"): "axis",
    ("com.microsoft", "GatherBlockQuantized"): "gather_axis",
}
_BY_TUPLES = {("", "GatherND"), ("", "ScatterND"), ("com.microsoft", "GatherND")}
_EMBEDDINGS = {0: 2, 1: 4, 8: 3}
"""The position of the table for each of the indices of an EmbedLayerNormalization."""

LOOKING_UP = frozenset({"EmbedLayerNormalization", *[name for _, name in (*_ALONG_AN_AXIS, *_BY_TUPLES)]})


class Lookup(NamedTuple):
    """Where `checked` holds, the node fails unless each of the `indices` is in `lowest..length - 1`."""

    node: Site
    indices: Tensor
    length: Dim
    lowest: Dim
    checked: Cond


def lookups(node: Site) -> list[Lookup]:
    """Those of one node, as far as its ranks are known."""
    if node.op_type in LOOKING_UP and node.operator.known:
        # A node that refuses a feed may lack the axis that it names.
        with suppress(Pending, IndexError):
            return list(_lookups(node))
    return []


def _lookups(node: Site) -> Iterator[Lookup]:
    key = node.node.domain, node.op_type
    if key in _ALONG_AN_AXIS:
        data, indices, axis = node.input(0), node.input(1), node.attr(_ALONG_AN_AXIS[key], 0)
        # Only Gather reads its indices even if there is nothing to copy.
        checked = nonempty(indices.dims if node.op_type == "Gather" else [*indices.dims, *node.output.dims])
        yield Lookup(node, indices, data.dims[axis], -data.dims[axis], checked)
    elif key in _BY_TUPLES:
        data, tuples = node.input(0), node.input(1)
        checked = nonempty([*tuples.dims, *node.output.dims])
        for axis, indices in zip(indexed_axes(node), _components(tuples)):
            yield Lookup(node, indices, data.dims[axis], -data.dims[axis], checked)
    elif key == ("com.microsoft", "EmbedLayerNormalization"):
        for position, at in _EMBEDDINGS.items():
            if (ids := node.optional(position)) and (table := node.optional(at)):
                yield Lookup(node, ids, table.dims[0], 0, nonempty(node.input(0).dims))


def _components(tuples: Tensor) -> tuple[Tensor, ...]:
    """A tensor for each position in the index tuples; none, unless there is one position or a Concat stacks them."""
    node = tuples.producer
    if tuples.dims[-1] == 1:
        return (tuples,)
    is_joined = node and node.op_type == "Concat" and node.attr("axis", 1) in (-1, tuples.rank - 1)
    return node.operands if node and is_joined and all(part.dims[-1] == 1 for part in node.operands) else ()
