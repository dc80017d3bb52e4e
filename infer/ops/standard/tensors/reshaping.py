"""Operators that give the same elements another shape."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from infer.dims import Dim, Expr, all_of, any_of, eq, maximum, ne, negate, product, select
from infer.dims.forms import cancel, equal_products
from infer.facts import InferenceFact, ShapeFactoid
from infer.kit import (
    Assumed,
    Pending,
    Site,
    Tensor,
    input_or_attribute,
    known_constants,
    nonempty,
    op,
    rearranged,
    require_unless_empty,
    source_rank,
)
from infer.ops.standard.values.lineage import counted_dims


@op("Reshape", differs="With `allowzero`, -1 may stand beside a 0: both counts then leave out their zeros.")
def reshape(node: Site) -> None:
    """The target gives the dims, where 0 copies one and -1 takes what is left; the element count stays."""
    x, output = node.input(0), node.output
    if shape := node.optional(1):
        shape.has_shape([output.known_rank])
    target = input_or_attribute(node, 1, "shape")
    if target is None:
        node.malformed("it has no target shape")
    if target.count(-1) > 1 or any(isinstance(entry, int) and entry < -1 for entry in target):
        node.fail("its target may hold one -1 and no other negative size")
    dims = [entry if entry == -1 else _target_dim(node, x, axis, entry) for axis, entry in enumerate(target)]
    known = [dim for dim in dims if dim is not None and dim != -1]
    zeros_are_sizes = node.attr("allowzero", 0) == 1
    if -1 in dims and not zeros_are_sizes:
        node.require(*[dim >= 1 for dim in known])
    output.has_values_of(x)
    try:
        before = x.dims if zeros_are_sizes else counted_dims(node, x)
    except Pending:
        output.has_shape([None if dim == -1 else dim for dim in dims])
        raise
    if None in dims:
        node.computed_shape(output, [None if dim == -1 else dim for dim in dims])
        node.equal(output.size, product(before))
    elif -1 in dims:
        rest = _rest_beside_zeros(node, before, known) if zeros_are_sizes else _rest(node, before, known)
        output.has_shape([rest if dim == -1 else dim for dim in dims])
    else:
        _same_count(node, before, known)
        output.has_shape(dims)


def _rest(node: Site, before: Sequence[Dim], known: Sequence[Dim]) -> Dim:
    """What -1 stands for, if no known dim is 0."""
    have, need, _ = cancel(list(before), list(known))
    count, divisor = product(have), product(need)
    if divisor != 1:
        node.require(eq(count % divisor, 0))
    return count if divisor == 1 else count // divisor


def _rest_beside_zeros(node: Site, before: Sequence[Dim], known: Sequence[Dim]) -> Dim:
    """With a 0 in the target, the runtime leaves the zeros out of both products."""
    kept = Counter(before) & Counter(known)
    have, need = (list((Counter(dims) - kept).elements()) for dims in (before, known))
    unaffected = all_of(nonempty(need), any_of(nonempty(list(kept)), nonempty(have)))
    if node.knows(unaffected) or any(node.assume(case, Assumed.RESHAPE) for case in (nonempty(known), unaffected)):
        return _rest(node, have, need)
    filled = nonempty(known)
    node.require(any_of(filled, negate(nonempty(before))))
    count = product([select(filled, dim, maximum(dim, 1)) for dim in have])
    return _rest(node, [count], [maximum(dim, 1) for dim in need])


def _target_dim(node: Site, x: Tensor, axis: int, entry: Dim | None) -> Dim | None:
    """The dim that an entry of the target gives. One that is computed may turn out to be a 0 or a -1."""
    if entry is None or (type(entry) is int and entry > 0):
        return entry
    if isinstance(entry, Expr) and axis < (x.known_rank or 0) and x.dims[axis] == entry:
        return entry
    if node.knows(entry >= 1):
        return entry
    if not node.assume(entry >= 0, Assumed.RESHAPE):
        # This has the rule run again when the sign is known.
        node.decide(entry >= 0)
        return None
    if node.attr("allowzero", 0) == 1:
        return entry
    if x.known_rank is None:
        return entry if node.assume(entry >= 1, Assumed.RESHAPE) else None
    if axis >= x.rank:
        node.require(entry >= 1)
        return entry
    copied = x.dim(axis)
    if entry in (0, copied):
        return copied
    # A 0 does no harm where it comes from a factor that the copied dim has too.
    own = product(cancel([entry], [copied])[0])
    if node.knows(any_of(entry >= 1, eq(copied, 0))) or node.assume(ne(own, 0), Assumed.RESHAPE):
        return entry
    return select(eq(entry, 0), copied, entry)


def _same_count(node: Site, before: Sequence[Dim], after: Sequence[Dim]) -> None:
    left, right, shared = cancel(list(before), list(after))
    if left == right or product(before) == product(after):
        return
    if left[0] == 0 or right[0] == 0:
        node.equal(product(before), product(after))
    else:
        require_unless_empty(node, equal_products(left, right, node.knows), [shared])


@op("Flatten")
def flatten(node: Site) -> None:
    """The dims before `axis` are multiplied, and so are the others."""
    x, axis = node.input(0), node.attr("axis", 1)
    if x.known_rank is None:
        leading = [dim for dim in _leading_dims(x)[: max(axis, 0)] if dim is not None]
        node.output.has_shape([product(leading) if len(leading) == axis else None, None])
        node.output.has_values_of(x)
        if len(leading) == axis and node.decide(nonempty(leading)):
            node.output.has_shape([None, _rest(node, counted_dims(node, x), leading)])
    if not -x.rank <= axis <= x.rank:
        node.fail(f"axis {axis} is out of range for rank {x.rank}")
    node.output.has_shape([product(x.dims[:axis]), product(x.dims[axis:])])
    node.output.has_values_of(x)


def _leading_dims(tensor: Tensor) -> Sequence[Dim | None]:
    """Those that are known although the rank is not."""
    fact = tensor.fact
    return fact.shape.dims if isinstance(fact, InferenceFact) else ()


@op("Squeeze", differs="An empty list of axes drops every dim of 1, as if none were given.")
def squeeze(node: Site) -> None:
    """The listed axes have size 1 and go; without a list, all of size 1 go."""
    x, given = node.input(0), input_or_attribute(node, 1, "axes")
    if not given:
        ones = [node.decide(eq(dim, 1)) for dim in x.dims]
        if None in ones:
            _squeeze_some(node, x, ones)
            return
        axes = {axis for axis, one in enumerate(ones) if one}
    elif (fixed := known_constants(node, given)) is None:
        if len(given) == 1:
            node.computed_shape(node.output, [None] * (source_rank(node, x, node.output, -1) - 1))
        return
    else:
        # A positive and a negative axis may be the same one.
        if len(set(fixed)) == len(fixed) and (min(fixed) >= 0 or max(fixed) < 0):
            source_rank(node, x, node.output, -len(fixed))
        axes = {node.axis(axis, x.rank) for axis in fixed}
        node.equal(1, *[x.dim(axis) for axis in sorted(axes)])
    node.output.has_shape([dim for axis, dim in enumerate(x.dims) if axis not in axes])
    node.output.has_values_of(x)


def _squeeze_some(node: Site, x: Tensor, ones: list[bool | None]) -> None:
    """The rank depends on the sizes. The dims ahead of the first that may be 1 are known all the same."""
    leading = [dim for dim, one in zip(x.dims, ones[: ones.index(None)]) if not one]
    node.output.has_fact(InferenceFact(shape=ShapeFactoid(tuple(leading))))
    node.output.has_values_of(x)
    # The output's rank may tell that all of the doubtful dims go, or that all stay.
    doubtful = [dim for dim, one in zip(x.dims, ones) if one is None]
    if node.output.known_rank == ones.count(False):
        node.equal(1, *doubtful)
        node.output.has_shape([dim for dim, one in zip(x.dims, ones) if one is False])
    elif node.output.known_rank == ones.count(False) + len(doubtful):
        node.require(*[ne(dim, 1) for dim in doubtful])
        node.output.has_shape([dim for dim, one in zip(x.dims, ones) if not one])


@op("Unsqueeze")
def unsqueeze(node: Site) -> None:
    """Axes of size 1 are put in at the listed places of the output."""
    x, given = node.input(0), input_or_attribute(node, 1, "axes")
    if given is None:
        node.malformed("it has no axes")
    rank = source_rank(node, x, node.output, len(given)) + len(given)
    fixed = known_constants(node, given)
    if fixed is None:
        node.computed_shape(node.output, [None] * rank)
    else:
        axes, dims = {node.axis(axis, rank) for axis in fixed}, iter(x.dims)
        if len(axes) < len(fixed):
            node.fail(f"its axes {fixed} name one axis twice")
        node.output.has_shape([1 if axis in axes else next(dims) for axis in range(rank)])
    node.output.has_values_of(x)


@op("Transpose")
def transpose(node: Site) -> None:
    """The dims are permuted; by default, reversed."""
    x, output, order = node.input(0), node.output, node.attr("perm", None)
    if order is None:
        order = list(reversed(range(node.rank_of(x, output))))
    if sorted(order) != list(range(len(order))):
        node.malformed(f"perm {order} is not a permutation")
    dims = x.has_rank(len(order))
    output.has_shape([dims[axis] for axis in order])
    if not rearranged(output, [x], lambda array: array.transpose(order)):
        output.has_sketch(x.sketch)
