"""Random shape arithmetic, as exporters write it. A size is an int64 vector of one element."""

import numpy as np

from .builder import need

SCALES = (0.5, 2.0, 1.5, 0.25, 0.75, 3.0, 1 / 3, 0.1, 0.7, 0.6, 1.1, 2.5, 1.0)
FAR = (2**63 - 1, -(2**63), -(2**63) + 1, 2**31 - 1, -(2**31), 10**9, 2**62)
COMPARISONS = ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")


def dim(g, x=None, axis=None):
    x = x or g.pick(ranks=range(1, 6))
    axis = g.rng.randrange(x.rank) if axis is None else axis % x.rank
    style = g.rng.randrange(5)
    if style == 0 and g.opset >= 15:
        return g.op("Shape", x, start=g.one_of(axis, axis - x.rank), end=axis + 1)
    shape = g.op("Shape", x)
    if style == 1:
        return g.op("Slice", shape, starts=[axis], ends=[axis + 1])
    if style == 2:
        return g.op("Unsqueeze", g.op("Gather", shape, axis), axes=[0])
    return g.op("Gather", shape, [g.one_of(axis, axis - x.rank)])


def size(g, depth=2, base=None):
    """Any small integer, which may be negative. It is computed from `base` if that is given."""
    if depth == 0 or g.chance(0.15):
        return base or (g.constant([g.rng.randint(0, 4)]) if g.chance(0.15) else dim(g))
    result = g.one_of(_binary, _binary, _binary, _unary, _chosen, _through_floats, _summary)(g, depth - 1, base)
    need(all(sample.shape == (1,) and abs(int(sample[0])) <= 150 for sample in result.samples))
    return result


def count(g, depth=2, most=24):
    """A size that is small enough to make a tensor with."""
    result = size(g, depth)
    need(all(0 <= sample[0] <= most for sample in result.samples))
    return result


def _operand(g, depth):
    return g.constant([g.one_of(1, 2, 2, 3, 4, 5, 8, -1, -2, -3)]) if g.chance(0.6) else size(g, depth)


def _binary(g, depth, base):
    op_type = g.one_of("Add", "Add", "Sub", "Sub", "Mul", "Div", "Div", "Mod", "Mod", "Min", "Max")
    operands = [size(g, depth, base), _operand(g, depth)][:: g.one_of(1, 1, 1, -1)]
    if op_type in ("Min", "Max") and g.chance(0.3):
        operands.append(_operand(g, 0))
    narrow = g.chance(0.1)
    result = g.op(op_type, *[g.cast(x, "int32") if narrow else x for x in operands], fmod=g.one_of(0, 0, 1))
    return g.cast(result, "int64") if narrow else result


def _unary(g, depth, base):
    x = size(g, depth, base)
    return g.one_of(
        lambda: g.op(g.one_of("Neg", "Abs", "Sign", "Identity"), x),
        lambda: g.op("Clip", x, min=g.one_of(None, 0, 2, 6), max=g.one_of(None, 1, 5)) if g.opset >= 12 else x,
        lambda: g.op("Pow", x, g.one_of([2], [2.0], [0.5], [0], [1], [3], [5])),
        lambda: g.cast(g.cast(x, g.one_of("int32", "uint8", "int8", "bool", "uint64", "float16", "uint32")), "int64"),
        lambda: g.op("Div", g.op("Mul", x, far := g.constant([g.one_of(2**20, 2**35, 2**61)])), far),
        lambda: g.op("Min", x, [g.one_of(2**63 - 1, 2**31 - 1)]),
    )()


def condition(g, depth=1):
    """A bool vector of one element."""
    if depth and g.chance(0.25):
        op_type = g.one_of("And", "Or", "Xor", "Equal", "Not")
        return g.op(op_type, *[condition(g, depth - 1) for _ in range(1 if op_type == "Not" else 2)])
    sides = [size(g, depth), _operand(g, depth)]
    if g.opset < 11 or g.chance(0.1):
        sides = [g.cast(side, "float32") for side in sides]
    return g.op(g.rng.choice(COMPARISONS), *sides)


def _chosen(g, depth, base):
    return g.op("Where", condition(g, depth), size(g, depth, base), _operand(g, depth))


def real(g, depth=1, base=None, dtype="float32"):
    x = g.cast(size(g, depth, base), dtype)
    for _ in range(g.one_of(1, 1, 2, 3)):
        op_type = g.one_of("Mul", "Mul", "Div", "Div", "Add", "Sub", "Max", "Min", "Pow", "unary", "unary", "Cast")
        if g.chance(0.1):
            row = g.op("Concat", x, g.cast(size(g, 0), x.dtype), g.constant([g.one_of(2, 0.5, -3)], x.dtype), axis=0)
            x = g.op(g.one_of("ReduceProd", "ReduceMax", "ReduceMin"), row)
        elif g.chance(0.05):
            x = g.op("Clip", x, min=g.one_of(None, 2.0), max=g.one_of(None, 5.5))
        elif op_type == "unary":
            x = g.op(g.one_of("Floor", "Ceil", "Round", "Neg", "Abs", "Sqrt", "Relu", "Reciprocal", "Sign"), x)
        elif op_type == "Cast":
            x = g.cast(x, g.one_of("float32", "float64"))
        else:
            other = g.cast(dim(g), x.dtype) if g.chance(0.2) else g.constant([g.rng.choice(SCALES)], x.dtype)
            x = g.op(op_type, *[x, other][:: g.one_of(1, 1, 1, -1)])
    return x


def _through_floats(g, depth, base):
    x = real(g, depth, base, g.one_of("float32", "float32", "float64"))
    return g.cast(g.op(g.one_of("Floor", "Ceil"), x) if g.chance(0.6) else x, "int64")


def _summary(g, depth, base):
    """One number out of a whole tensor, which may depend on data."""
    if g.chance(0.15):
        return g.op("Reshape", g.op("Size", g.pick()), [1])
    x = g.pick("int64") if g.chance(0.5) else vector(g, [size(g, depth, base), dim(g), _operand(g, 0)])
    flat = g.op("Reshape", x, [-1])
    if g.chance(0.4):
        return g.op("Gather", flat, [g.one_of(0, -1, 1)])
    return g.op(g.one_of("ReduceProd", "ReduceSum", "ReduceMax", "ReduceMin"), flat)


def vector(g, entries):
    """Of sizes and numbers."""
    if all(isinstance(entry, int) for entry in entries):
        return g.constant(entries)
    return g.op("Concat", *[[entry] if isinstance(entry, int) else entry for entry in entries], axis=0)


def listed(g, entries):
    """As `vector`, but plain numbers stay a list, which an early opset takes as an attribute."""
    return entries if all(isinstance(entry, int) for entry in entries) else vector(g, entries)


def scalar(g, entry):
    if isinstance(entry, int):
        return g.constant(np.array(entry))
    return g.op("Squeeze", entry, axes=[0]) if g.chance(0.5) else g.op("Gather", entry, 0)
