"""Motifs on which a right rewrite can do harm: narrow types, extreme constants, amplifiers and shared weights."""

import numpy as np

from tests.fuzz import control, layers, layout, redundancy
from tests.fuzz.builder import MAX_ELEMENTS, need

_MAGNITUDES = (1, 1, 1, 0.1, 300, 3e4, 1e-4, 1.7e9, 1e-20, 1e30)


def _floats(g):
    return g.pick(where=lambda value: value.dtype.kind == "f")


def _constant(g, dtype, *shape, positive=False):
    data = g.data.uniform(0.3, 2, shape) * g.one_of(*_MAGNITUDES)
    if not positive:
        data = data * g.data.choice([-1, 1, 1], shape)
    if np.dtype(dtype).kind != "f":
        return g.constant(np.asarray(np.clip(data, -(2**31), 2**31 - 1)).astype("int64").astype(dtype))
    if g.chance(0.1):
        data = np.where(g.data.random(shape) < 0.5, g.one_of(0.0, -0.0, np.inf, -np.inf), data)
    with np.errstate(over="ignore"):
        return g.constant(np.asarray(data).astype(dtype))


def other_type(g):
    return g.cast(g.pick(), g.one_of("float16", "float16", "float16", "float64", "int32", "int8", "uint16"))


def scaled(g):
    x = g.pick(where=lambda value: value.dtype.kind != "b")
    operators = g.one_of(["Mul"], ["Add"], ["Mul", "Div", "Add", "Sub"])
    for _ in range(g.one_of(1, 2, 2, 3)):
        op_type = g.rng.choice(operators)
        need(op_type != "Div" or x.dtype.kind == "f")
        x = g.op(op_type, x, _constant(g, x.dtype))
    return x


def amplifier(g):
    x = _floats(g)
    return g.one_of(
        lambda: g.op(g.one_of("Sin", "Cos"), g.op("Mul", x, np.asarray(g.one_of(1, 1e3, 3e4), x.dtype))),
        lambda: g.op(g.one_of("Floor", "Round", "Sign", "Reciprocal"), x),
        lambda: g.op("Div", np.ones((), x.dtype), x),
        lambda: g.op("DynamicQuantizeLinear", x, outputs=3)[0],
    )()


def selected(g):
    x = _floats(g)
    test, other = g.op("Less", x, np.ones((), x.dtype)), _constant(g, x.dtype)
    return g.one_of(
        lambda: g.op("Where", g.op("Not", test), *[x, other][:: g.one_of(1, -1)]),
        lambda: g.op(g.one_of("MaxPool", "AveragePool"), x, kernel_shape=[1] * (x.rank - 2)),
        lambda: g.op(g.one_of("ReduceSum", "ReduceMax"), g.op("Unsqueeze", x, axes=[0]), axes=[0], keepdims=0),
        lambda: g.op(g.one_of("Max", "Min"), x, g.op("Expand", other, g.op("Shape", x))),
    )()


def layer(g):
    x = g.pick(ranks=[2, 3], where=lambda value: value.dtype.kind == "f")
    width = x.fixed(-1)
    if g.chance(0.5):
        x = g.op(g.one_of("Mul", "Div", "Sub"), x, _constant(g, x.dtype, width))
    elif x.rank == 2:
        x = g.op("BatchNormalization", x, *[_constant(g, x.dtype, width, positive=True) for _ in range(4)])
    product = g.op("Gemm" if x.rank == 2 and g.opset >= 11 else "MatMul", x, _constant(g, x.dtype, width, 3))
    return g.op(g.one_of("Mul", "Add"), product, _constant(g, x.dtype, 3))


def computed_constant(g):
    dtype = g.one_of("float32", "float32", "float16", "float16", "int32", "int64")
    value = _constant(g, dtype, g.one_of(2, 3, 40))
    for _ in range(g.one_of(1, 2, 3)):
        value = g.one_of(
            lambda c: g.op(g.one_of("Mul", "Add", "Sub", "Max"), c, g.one_of(c, _constant(g, dtype))),
            lambda c: g.op(g.one_of("Sqrt", "Exp", "Log", "Sin", "Sigmoid", "Floor", "Relu", "Identity"), c),
            lambda c: g.op(g.one_of("ReduceSum", "ReduceL1", "ReduceL2", "ReduceMean", "ReduceProd"), c),
            lambda c: g.op("ReduceSumSquare", c),
            lambda c: g.op("CumSum", c, 0),
        )(value)
    return value


def shared_weights(g):
    x = g.pick("float32", [2, 3])
    width = x.fixed(-1)
    rows = MAX_ELEMENTS // width
    need(x.samples[0].size * rows <= MAX_ELEMENTS * width * 40)
    table = g.weights(rows, width, dtype=g.one_of("float32", "float32", "int8", "float16"))
    table = table if table.dtype == "float32" else g.op("Mul", g.cast(table, "float32"), 0.5)
    some = g.op("Gather", table, g.op("Mod", g.op("Shape", x), rows))
    flipped = g.op("Transpose", table) if g.chance(0.7) else g.constant(table.samples[0].T.copy())
    return [some, g.op("MatMul", g.op("ReduceMax", x, axes=list(range(x.rank - 1))), flipped)]


def filled(g):
    x = g.op("ReduceMax", _floats(g), keepdims=0)
    seed = _constant(g, x.dtype, 2)
    large = g.one_of(
        lambda: g.op("Tile", seed, [MAX_ELEMENTS // 2]),
        lambda: g.op("Expand", seed, [MAX_ELEMENTS // 2, 2]),
        lambda: g.op("Pad", seed, pads=[0, MAX_ELEMENTS - 2]),
    )()
    return g.op("Mul", x, large)


MOTIFS = [
    *[other_type, scaled, amplifier, layer, computed_constant] * 4,
    *[selected, redundancy.no_op, redundancy.chain] * 3,
    *[shared_weights, filled, layout.reshape, layers.activation],
    *control.MOTIFS,
]
