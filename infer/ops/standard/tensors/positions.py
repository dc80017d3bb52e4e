"""Operators whose inputs or outputs are positions along an axis."""

from __future__ import annotations

from infer.facts.types import INT32
from infer.kit.common import at_least_rank, nonempty, rank_differs
from infer.kit.operands import holds_one, positive_int, require_lengths, setting
from infer.kit.registry import op
from infer.solver.site import Site


@op("OneHot")
def one_hot(node: Site) -> None:
    """A new axis of size `depth`, which is positive, is put among those of the indices."""
    indices, depth = node.input(0), node.input(1)
    holds_one(node, depth)
    node.input(2).has_shape([2])
    axis = node.axis("axis", rank_differs(indices, node.output, 1) + 1, -1)
    dims = node.computed_shape(node.output, [*indices.dims[:axis], setting(depth), *indices.dims[axis:]])
    node.require(dims[axis] >= 1)


@op("ReverseSequence")
def reverse_sequence(node: Site) -> None:
    """Keeps the shape; each sequence of the batch has a length, which fits the time axis."""
    lengths = node.input(1)
    lengths.has_rank(1)
    node.same_shape(node.input(0), node.output)
    dims = at_least_rank(node, node.output, 2)
    lengths.has_shape([dims[node.axis("batch_axis", 2, 1)]])
    require_lengths(node, lengths, dims[node.axis("time_axis", 2, 0)])


@op("Multinomial", differs="The batch may not be empty.")
def multinomial(node: Site) -> None:
    """Each row of class weights gives `sample_size` classes."""
    node.output.has_type(node.attr("dtype", INT32))
    dims = node.input(0).has_rank(2)
    node.require(nonempty(dims))
    node.output.has_shape([dims[0], positive_int(node, "sample_size", 1)])
