"""Operators that reduce or accumulate along axes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from onnx import TensorProto

from infer.dims import Dim, implies, product

from ...algebra.casts import INTEGERS, PRECISION, accumulated, wrapped
from ...algebra.scalars import exp, inverse, log, sqrt
from ...algebra.space import Index
from ...algebra.terms import ONE, Term, Unsupported, atom, number
from ..application import Application, nonempty, semantics
from ..reader import Element, Reader, replaced
from ..tensors import SymbolicTensor
from .pointwise import absolute

Function = Callable[[Term], Term]


def same(x: Term) -> Term:
    return x


def square(x: Term) -> Term:
    return x * x


_REDUCTIONS: dict[str, tuple[str, Function, Function]] = {
    "ReduceSum": ("sum", same, same),
    "ReduceMean": ("sum", same, same),
    "ReduceSumSquare": ("sum", square, same),
    "ReduceL1": ("sum", absolute, same),
    "ReduceL2": ("sum", square, sqrt),
    "ReduceLogSum": ("sum", same, log),
    "ReduceLogSumExp": ("sum", exp, log),
    "ReduceProd": ("product", same, same),
    "ReduceMax": ("greatest", same, same),
    "ReduceMin": ("greatest", operator.neg, operator.neg),
}


def along(
    at: Reader, kind: str, x: SymbolicTensor, point: Index, axes: Sequence[int], function: Function = same
) -> Term:
    """Reduces `function` of the elements that agree with `point` on all other axes."""

    def body(inner: Reader, moving: Index) -> Term:
        places = dict(zip(axes, moving))
        return function(inner.read(x, [places.get(axis, place) for axis, place in enumerate(point)]))

    return at.reduce(kind, [x.dims[axis] for axis in axes], body)


def mean(at: Reader, x: SymbolicTensor, point: Index, axes: Sequence[int], function: Function = same) -> Term:
    return along(at, "sum", x, point, axes, function) * inverse(at.index(product(x.dims[axis] for axis in axes)))


def _widened(point: Index, axes: Sequence[int], rank: int) -> Index:
    """A point of the output with the reduced axes put back."""
    places = iter(point)
    return point if len(point) == rank else tuple(0 if axis in axes else next(places) for axis in range(rank))


def _keeps_dims(node: Application) -> bool:
    """The runtime takes any other number for 0."""
    return bool(node.attr("keepdims", 1) == 1)


def _gives_reduced(node: Application, axes: Sequence[int]) -> Index:
    keep = _keeps_dims(node)
    return node.gives([1 if axis in axes else dim for axis, dim in enumerate(node.dims(0)) if keep or axis not in axes])


def _reduced_axes(node: Application) -> list[int]:
    """States the dims of a reduction, as far as that can be done where its axes depend on data."""
    dims = node.dims(0)
    if not node.has_ints(1, "axes") and _keeps_dims(node):
        node.gives([1 if dim == 1 else None for dim in dims])
    elif not node.has_ints(1, "axes") and len(node.entries(1, "axes") or ()) == 1:
        node.gives([None] * (len(dims) - 1))
    by_default = [] if node.attr("noop_with_empty_axes", 0) else range(len(dims))
    axes = sorted(node.axes(node.ints(1, "axes") or by_default, len(dims)))
    _gives_reduced(node, axes)
    return axes


@semantics(*_REDUCTIONS, rounds=True)
def reduction(node: Application) -> Element:
    x, name, dtype, axes = node.input(0), node.op_type, node.dtype, _reduced_axes(node)
    kind, before, after = _REDUCTIONS[name]
    node.only_if(axes or before is after, "runtimes disagree on it without axes")
    if (dtype, kind) == (TensorProto.BOOL, "greatest"):
        node.needs(*[x.dims[axis] >= 1 for axis in axes])
    elif dtype not in PRECISION:
        node.only_if(dtype in INTEGERS, "its type is not covered")

    def element(at: Reader, point: Index) -> Term:
        point = _widened(point, axes, x.rank)
        if name == "ReduceMean" and dtype in INTEGERS:
            whole, count = along(at, kind, x, point, axes), at.index(product(x.dims[axis] for axis in axes))
            return whole if count == ONE else atom("integer mean", dtype, args=(whole, count))
        if after is log and dtype in INTEGERS:
            # The runtime rounds each step in its own way, but the sum decides the result.
            return atom(f"integer {name}", dtype, args=[along(at, kind, x, point, axes, before)])
        if name == "ReduceMean":
            return mean(at, x, point, axes)
        if kind == "greatest" and dtype not in PRECISION:
            filled = [x.dims[axis] >= 1 for axis in axes]
            extreme = number(INTEGERS.get(dtype, (0, 1))[name == "ReduceMin"])
            return at.within(filled, lambda: after(along(at, kind, x, point, axes, before)), extreme)
        result = after(along(at, kind, x, point, axes, before))
        return accumulated(result, dtype) if kind != "greatest" else result

    return element


def requires_poolable(node: Application, dims: Sequence[Dim]) -> None:
    """ONNX Runtime pools an empty tensor only if its batch is empty."""
    node.only_if(len(dims) >= 3, "its input has no spatial axis")
    node.requires(implies(dims[0] >= 1, nonempty(dims[1:])))


@semantics("GlobalAveragePool", "GlobalMaxPool", rounds=True)
def global_pool(node: Application) -> Element:
    x = node.input(0)
    requires_poolable(node, x.dims)
    node.gives([*x.dims[:2], *[1] * (x.rank - 2)])
    if node.op_type == "GlobalMaxPool":
        return lambda at, point: along(at, "greatest", x, point, range(2, x.rank))
    return lambda at, point: mean(at, x, point, range(2, x.rank))


@semantics("ArgMax", "ArgMin")
def arg_extreme(node: Application) -> Element:
    x, sign = node.input(0), 1 if node.op_type == "ArgMax" else -1
    axis, kind = node.axis(0, x.rank), "last argmax" if node.attr("select_last_index", 0) else "argmax"
    node.requires(implies(nonempty(_gives_reduced(node, [axis])), x.dims[axis] >= 1))
    node.only_numbers()

    def element(at: Reader, point: Index) -> Term:
        point = _widened(point, [axis], x.rank)
        return at.search(kind, x.dims[axis], lambda at, k: at.read(x, replaced(point, axis, k[0])).scaled(sign))

    return element


@semantics("CumSum", rounds=True)
def cumulative_sum(node: Application) -> Element:
    node.gives(node.dims(0))
    node.only_numbers()
    x, gap, sign = node.input(0), node.choice("exclusive", 0, 1), -1 if node.choice("reverse", 0, 1) else 1
    given = node.scalar(1, "axis")
    if not isinstance(given, int):
        raise Unsupported("its axis is not fixed")
    [axis] = node.axes([given], x.rank)

    def element(at: Reader, point: Index) -> Term:
        def body(at: Reader, k: Index) -> Term:
            return at.within([sign * (point[axis] - k[0]) >= gap], lambda: at.read(x, replaced(point, axis, k[0])))

        return wrapped(at.sum([x.dims[axis]], body), node.dtype)

    return element
