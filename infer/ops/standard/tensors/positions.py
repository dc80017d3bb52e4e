"""Operators whose inputs or outputs are positions along an axis."""

from __future__ import annotations

from infer.kit import INT32, Site, nonempty, only_int, op, positive_int, require_one_element, source_rank


@op("OneHot")
def one_hot(node: Site) -> None:
    """A new axis of size `depth`, which is positive, is put among those of the indices."""
    indices, depth = node.input(0), node.input(1)
    require_one_element(node, depth)
    node.input(2).has_shape([2])
    axis = node.axis("axis", source_rank(node, indices, node.output, 1) + 1, -1)
    dims = node.computed_shape(node.output, [*indices.dims[:axis], only_int(depth), *indices.dims[axis:]])
    node.require(dims[axis] >= 1)


@op("Multinomial", differs="The batch may not be empty.")
def multinomial(node: Site) -> None:
    """Each row of class weights gives `sample_size` classes."""
    node.output.has_type(node.attr("dtype", INT32))
    dims = node.input(0).has_rank(2)
    node.require(nonempty(dims))
    node.output.has_shape([dims[0], positive_int(node, "sample_size", 1)])
