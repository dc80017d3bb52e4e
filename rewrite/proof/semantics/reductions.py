"""Reductions, matrix products and normalizations."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from infer.dims import Dim, eq, product
from infer.graph import BOOL

from ..algebra.casts import INTEGERS, PRECISION, wrapped
from ..algebra.scalars import exp, inverse, log, sqrt
from ..algebra.space import Index
from ..algebra.terms import ONE, ZERO, Term, atom, number
from .call import Call, meaning
from .pointwise import absolute, only_floats, real_attribute
from .values import Element, Reader, Value, replaced

Function = Callable[[Term], Term]


def _same(x: Term) -> Term:
    return x


def _square(x: Term) -> Term:
    return x * x


_REDUCTIONS: dict[str, tuple[str, Function, Function]] = {
    "ReduceSum": ("sum", _same, _same),
    "ReduceMean": ("sum", _same, _same),
    "ReduceSumSquare": ("sum", _square, _same),
    "ReduceL1": ("sum", absolute, _same),
    "ReduceL2": ("sum", _square, sqrt),
    "ReduceLogSum": ("sum", _same, log),
    "ReduceLogSumExp": ("sum", exp, log),
    "ReduceProd": ("product", _same, _same),
    "ReduceMax": ("greatest", _same, _same),
    "ReduceMin": ("greatest", operator.neg, operator.neg),
}


def along(at: Reader, kind: str, x: Value, point: Index, axes: Sequence[int], function: Function = _same) -> Term:
    """Reduces `function` of the elements that agree with `point` on all other axes."""

    def body(inner: Reader, moving: Index) -> Term:
        places = dict(zip(axes, moving))
        return function(inner.read(x, [places.get(axis, place) for axis, place in enumerate(point)]))

    return at.reduce(kind, [x.dims[axis] for axis in axes], body)


def mean(at: Reader, x: Value, point: Index, axes: Sequence[int], function: Function = _same) -> Term:
    return along(at, "sum", x, point, axes, function) * inverse(at.index(product(x.dims[axis] for axis in axes)))


def _widened(point: Index, axes: Sequence[int], rank: int) -> Index:
    places = iter(point)
    return point if len(point) == rank else tuple(0 if axis in axes else next(places) for axis in range(rank))


@meaning(*_REDUCTIONS, rounds=True)
def reduction(node: Call) -> Element:
    x, name, dtype, given = node.input(0), node.op_type, node.dtype, node.ints(1, "axes")
    axes = sorted(node.axes(given or ([] if node.attr("noop_with_empty_axes", 0) else range(x.rank)), x.rank))
    kind, before, after = _REDUCTIONS[name]
    node.only_if(axes or before is after, "runtimes disagree on it without axes")
    if (dtype, kind) == (BOOL, "greatest"):
        node.needs(*[x.dims[axis] >= 1 for axis in axes])
    elif dtype not in PRECISION:
        node.only_if(dtype in INTEGERS and (kind == "greatest" or before is after is _same), "its type is not covered")

    def element(at: Reader, point: Index) -> Term:
        point = _widened(point, axes, x.rank)
        if name == "ReduceMean" and dtype in INTEGERS:
            whole, count = along(at, kind, x, point, axes), at.index(product(x.dims[axis] for axis in axes))
            return whole if count == ONE else atom("integer mean", dtype, args=(whole, count))
        if name == "ReduceMean":
            return mean(at, x, point, axes)
        if kind == "greatest" and dtype not in PRECISION:
            filled, extreme = (
                [x.dims[axis] >= 1 for axis in axes],
                number(INTEGERS.get(dtype, (0, 1))[name == "ReduceMin"]),
            )
            return at.within(filled, lambda: after(along(at, kind, x, point, axes, before)), extreme)
        result = after(along(at, kind, x, point, axes, before))
        return wrapped(result, dtype) if kind != "greatest" else result

    return element


@meaning("GlobalAveragePool", "GlobalMaxPool", rounds=True)
def global_pool(node: Call) -> Element:
    x = node.input(0)
    if node.op_type == "GlobalMaxPool":
        return lambda at, point: along(at, "greatest", x, point, range(2, x.rank))
    return lambda at, point: mean(at, x, point, range(2, x.rank))


@meaning("ArgMax", "ArgMin")
def arg_extreme(node: Call) -> Element:
    node.only_numbers()
    x, sign = node.input(0), 1 if node.op_type == "ArgMax" else -1
    axis, kind = node.axis(0, x.rank), "last argmax" if node.attr("select_last_index", 0) else "argmax"

    def element(at: Reader, point: Index) -> Term:
        point = _widened(point, [axis], x.rank)
        return at.search(kind, x.dims[axis], lambda at, k: at.read(x, replaced(point, axis, k[0])).scaled(sign))

    return element


@meaning("CumSum", rounds=True)
def cumulative_sum(node: Call) -> Element:
    node.only_numbers()
    x, gap, sign = node.input(0), node.attr("exclusive", 0), -1 if node.attr("reverse", 0) else 1
    axis = node.axes(node.ints(1, "axes") or [], x.rank)[0]

    def element(at: Reader, point: Index) -> Term:
        def body(at: Reader, k: Index) -> Term:
            return at.within([sign * (point[axis] - k[0]) >= gap], lambda: at.read(x, replaced(point, axis, k[0])))

        return wrapped(at.sum([x.dims[axis]], body), node.dtype)

    return element


@meaning("MatMul", rounds=True)
def matmul(node: Call) -> Element:
    node.only_numbers()
    a, b, shape = node.input(0), node.input(1), node.shape
    batch = len(shape) - (a.rank > 1) - (b.rank > 1)
    node.needs(eq(a.dims[-1], b.dims[-min(b.rank, 2)]))

    def element(at: Reader, point: Index) -> Term:
        left, right = (at.shrunk(x.dims[:-2], point[:batch], shape[:batch]) for x in (a, b))
        row, column = point[batch : batch + (a.rank > 1)], point[len(point) - (b.rank > 1) :]
        result = at.sum(a.dims[-1:], lambda at, k: at.read(a, (*left, *row, *k)) * at.read(b, (*right, *k, *column)))
        return wrapped(result, node.dtype)

    return element


@meaning("Gemm", rounds=True, since=7)
def gemm(node: Call) -> Element:
    node.only_numbers()
    node.only_if(node.dtype in PRECISION or node.attr("alpha", 1) == node.attr("beta", 1) == 1, "it scales integers")
    a, b, c, shape = node.input(0), node.input(1), node.optional(2), node.shape
    node.only_if(a.rank == b.rank == 2, "an operand is not a matrix")
    left, right = (-1 if node.attr(name, 0) else 1 for name in ("transA", "transB"))
    alpha, beta, depth = real_attribute(node, "alpha", 1), real_attribute(node, "beta", 1), a.dims[::left][1]
    node.needs(eq(depth, b.dims[::right][0]))
    node.needs_broadcast(c.dims if c else (), shape)

    def element(at: Reader, point: Index) -> Term:
        row, column = point
        dot = at.sum([depth], lambda at, k: at.read(a, (row, *k)[::left]) * at.read(b, (*k, column)[::right]))
        return wrapped(alpha * dot + (beta * at.broadcast(c, point, shape) if c else ZERO), node.dtype)

    return element


@meaning("Einsum", rounds=True)
def einsum(node: Call) -> Element:
    only_floats(node)
    equation, inputs = node.attr("equation", "").replace(" ", ""), node.inputs
    operands, arrow, kept = equation.partition("->")
    if not arrow:
        once = sorted(letter for letter in operands if letter.isalpha() and operands.count(letter) == 1)
        node.only_if(operands.islower(), "the order of its letters is implied")
        kept = "..." * ("..." in operands) + "".join(once)
    spans = {x.rank - len(letters) + 3 for letters, x in zip(operands.split(","), inputs) if "..." in letters}
    node.only_if(not spans or (len(spans) == 1 and "..." in kept), "its ellipses broadcast or are summed")
    batch = "".join(chr(0x100 + axis) for axis in range(max(spans, default=0)))
    operands, kept = operands.replace("...", batch), kept.replace("...", batch)
    sizes: dict[str, Dim] = {}
    for letters, x in zip(operands.split(","), inputs):
        for letter, dim in zip(letters, x.dims):
            node.only_if(node.space.knows(eq(sizes.setdefault(letter, dim), dim)), "it may broadcast")
    contracted = [letter for letter in sizes if letter not in kept]

    def element(at: Reader, point: Index) -> Term:
        def body(at: Reader, moving: Index) -> Term:
            places = dict(zip([*kept, *contracted], [*point, *moving]))
            pairs = zip(operands.split(","), inputs)
            return reduce(operator.mul, [at.read(x, [places[letter] for letter in letters]) for letters, x in pairs])

        return at.sum([sizes[letter] for letter in contracted], body)

    return element


@meaning("Softmax", "LogSoftmax", rounds=True)
def softmax(node: Call) -> Element:
    """Before opset 13 it runs over all axes from `axis` on."""
    x = node.input(0)
    axes = [node.axis(-1, x.rank)] if node.opset >= 13 else range(node.axis(1, x.rank), x.rank)
    after = log if node.op_type == "LogSoftmax" else _same
    return lambda at, point: after(exp(at.read(x, point)) * inverse(along(at, "sum", x, point, axes, exp)))


def _standardized(at: Reader, x: Value, point: Index, axes: Sequence[int], epsilon: Term, centred: bool) -> Term:
    centre = mean(at, x, point, axes) if centred else ZERO
    variance = mean(at, x, point, axes, lambda item: _square(item - centre))
    return (at.read(x, point) - centre) * inverse(sqrt(variance + epsilon))


@meaning("LayerNormalization", "RMSNormalization", rounds=True)
def layer_normalization(node: Call) -> Element:
    x, scale, bias, shape = node.input(0), node.input(1), node.optional(2), node.shape
    node.only_if(PRECISION.get(node.attr("stash_type", 1), 0) >= 24, "it computes in a narrow type")
    axes, epsilon = range(node.axis(-1, x.rank), x.rank), real_attribute(node, "epsilon", 1e-5)
    node.needs(*[shape[axis] >= 1 for axis in axes])
    for operand in node.inputs[1:]:
        node.needs_broadcast(operand.dims, shape)

    def element(at: Reader, point: Index) -> Term:
        unit = _standardized(at, x, point, axes, epsilon, node.op_type == "LayerNormalization")
        return unit * at.broadcast(scale, point, shape) + (at.broadcast(bias, point, shape) if bias else ZERO)

    return element


def _per_channel(node: Call) -> None:
    node.only_if(len(node.shape) >= 2 and all(x.rank == 1 for x in node.inputs[1:]), "its ranks are not covered")
    node.needs(*[eq(x.dims[0], node.shape[1]) for x in node.inputs[1:]])


@meaning("InstanceNormalization", rounds=True)
def instance_normalization(node: Call) -> Element:
    _per_channel(node)
    (x, scale, bias), epsilon = node.inputs, real_attribute(node, "epsilon", 1e-5)

    def element(at: Reader, point: Index) -> Term:
        unit = _standardized(at, x, point, range(2, x.rank), epsilon, True)
        return unit * at.read(scale, point[1:2]) + at.read(bias, point[1:2])

    return element


@meaning("GroupNormalization", rounds=True, since=21)
def group_normalization(node: Call) -> Element:
    _per_channel(node)
    node.only_if(PRECISION.get(node.attr("stash_type", 1), 0) >= 24, "it computes in a narrow type")
    (x, scale, bias), epsilon, groups = node.inputs, real_attribute(node, "epsilon", 1e-5), node.attr("num_groups", 0)
    node.only_if(groups >= 1, "it has no groups")
    node.needs(eq(x.dims[1] % groups, 0), *[dim >= 1 for dim in x.dims])
    sizes = [x.dims[1] // groups, *x.dims[2:]]

    def element(at: Reader, point: Index) -> Term:
        first = at.space.divide(point[1], sizes[0]) * sizes[0]

        def average(function: Function) -> Term:
            whole = at.sum(sizes, lambda at, k: function(at.read(x, (point[0], first + k[0], *k[1:]))))
            return whole * inverse(at.index(product(sizes)))

        centre = average(_same)
        unit = (at.read(x, point) - centre) * inverse(sqrt(average(lambda item: _square(item - centre)) + epsilon))
        return unit * at.read(scale, point[1:2]) + at.read(bias, point[1:2])

    return element


@meaning("BatchNormalization", rounds=True, since=7)
def batch_normalization(node: Call) -> Element:
    _per_channel(node)
    node.only_if(len(node.results) == 1 and not node.attr("training_mode", 0), "it is training")
    (x, *parameters), epsilon = node.inputs, real_attribute(node, "epsilon", 1e-5)

    def element(at: Reader, point: Index) -> Term:
        scale, bias, centre, variance = (at.read(value, point[1:2]) for value in parameters)
        return (at.read(x, point) - centre) * scale * inverse(sqrt(variance + epsilon)) + bias

    return element
