"""Motifs that compute: arithmetic, products, windows, reductions and normalization."""

import numpy as np

from .arithmetic import COMPARISONS, count, dim, scalar, vector
from .builder import need
from .layout import RANKED, mask, partner

ACTIVATIONS = """Relu Sigmoid Tanh Neg Abs Erf Softplus Softsign Elu Selu LeakyRelu HardSigmoid HardSwish Gelu Mish
    Floor Ceil Round Sign Sin Cos Identity Dropout Softmax LogSoftmax Hardmax Celu Shrink ThresholdedRelu"""
ARITHMETIC = "Add Add Sub Mul Mul Div Min Max Sum Mean Mod PRelu"
REDUCTIONS = "Sum Sum Mean Max Min Prod L1 L2 SumSquare LogSumExp"
TYPES = ("float32", "float32", "float64", "float16", "int64", "int32", "bool", "int8", "uint8")


def activation(g, x=None):
    x = x or g.pick()
    return g.op(g.rng.choice(ACTIVATIONS.split()), x, axis=g.axis(x.rank) if x.rank and g.chance(0.5) else None)


def cast(g, x=None):
    x = x or g.pick()
    return g.op("CastLike", x, g.pick()) if g.opset >= 15 and g.chance(0.2) else g.cast(x, g.rng.choice(TYPES))


def broadcastable(g, x):
    def fits(v):
        return all(a == b or 1 in (a, b) for pair in zip(v.dims[::-1], x.dims[::-1]) for a, b in zip(*pair))

    if g.chance(0.5):
        return g.pick(x.dtype, where=fits)
    dims = x.dims[g.rng.randint(0, x.rank) :]
    if g.chance(0.5):
        return g.weights(*[d[0] if len(set(d)) == 1 and g.chance(0.7) else 1 for d in dims], dtype=x.dtype)
    symbols = list(g.witnesses[0])
    return g.input(
        [g.rng.choice(symbols) if set(d) == {1} else 1 if g.chance(0.2) else g.declarable(d) for d in dims], x.dtype
    )


def binary(g):
    x = g.pick()
    options = (
        ["And", "Or", "Xor"]
        if x.dtype == bool
        else ["Add", "Add", "Sub", "Mul", "Mul", "Div", "Min", "Max", "Sum", "Mean", "Mod", "PRelu"]
    )
    op_type = g.rng.choice(COMPARISONS if g.chance(0.1) else options)
    return g.op(op_type, *[x, broadcastable(g, x)][:: g.one_of(1, -1)])


def where(g):
    x = g.pick()
    return g.op("Where", mask(g, broadcastable(g, x)), x, broadcastable(g, x))


def reduce_(g):
    x, keep = g.pick(), g.one_of(0, 1)
    if g.chance(0.2):
        return g.op(g.one_of("ArgMax", "ArgMin"), x, axis=g.axis(x.rank), keepdims=keep)
    axes = g.axes(x.rank) if g.chance(0.8) else None
    op_type = "Reduce" + g.rng.choice(REDUCTIONS.split())
    return g.op(op_type, x, axes=axes, keepdims=keep, noop_with_empty_axes=g.one_of(0, 0, 1))


def matmul(g):
    x = g.pick("float32", RANKED)
    style = g.rng.randrange(4)
    if style == 0:
        return g.op("MatMul", x, g.weights(x.fixed(-1), *[3] * g.one_of(0, 1, 1)))
    if style == 1:
        return g.op("MatMul", x, g.pick("float32", RANKED, lambda v: v.dims[-min(v.rank, 2)] == x.dims[-1]))
    if style == 2:
        batch = [1 if g.chance(0.3) else g.declarable(d) for d in x.dims[g.one_of(0, 1) : -2]]
        return g.op("MatMul", x, g.input([*batch, g.declarable(x.dims[-1]), g.one_of(*g.witnesses[0], 2)]))
    need(x.rank > 1)
    return g.op("MatMul", x, g.op("Transpose", partner(g, x, -2), perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2]))


def gemm(g):
    x, flip_a, flip_b = g.pick("float32", [2]), g.one_of(0, 0, 1), g.one_of(0, 1)
    other = g.input([g.declarable(x.dims[1 - flip_a]), 3][:: -1 if flip_b else 1])
    addend = g.weights(*g.one_of([3], [1, 3], [], [1])) if g.chance(0.7) else g.pick("float32", range(3))
    return g.op("Gemm", x, other, addend, transA=flip_a, transB=flip_b, alpha=g.one_of(None, 0.5))


def image(g, ranks=(3, 4, 4)):
    """With a fixed number of channels."""
    with g.attempt():
        return g.pick("float32", ranks, lambda v: len(set(v.dims[1])) == 1 and v.fixed(1) > 0)
    symbols = list(g.witnesses[0])
    return g.input([g.one_of(1, symbols[0]), g.one_of(1, 2, 4), *g.rng.choices(symbols, k=g.rng.choice(ranks) - 2)])


def window(g, x):
    def each(*options, times=1):
        return g.rng.choices(options, k=(x.rank - 2) * times)

    mode = g.one_of(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    return {
        "kernel_shape": each(1, 2, 3, 3, 4),
        "strides": each(1, 2, 2, 3) if g.chance(0.7) else None,
        "dilations": each(1, 2) if g.chance(0.25) else None,
        "pads": each(0, 0, 1, 1, 2, times=2) if not mode and g.chance(0.7) else None,
        "auto_pad": mode,
    }


def conv(g, x=None):
    x = x or image(g)
    channels, settings = x.fixed(1), window(g, x)
    group = g.one_of(1, 1, channels)
    need(group)
    filters = group * g.one_of(1, 2)
    weights = g.weights(filters, channels // group, *settings["kernel_shape"])
    if g.chance(0.3):
        del settings["kernel_shape"]
    return g.op("Conv", x, weights, B=g.weights(filters) if g.chance(0.6) else None, group=group, **settings)


def conv_transpose(g):
    x = image(g)
    settings, spatial = window(g, x), x.rank - 2
    settings["output_padding"] = g.rng.choices([0, 1], k=spatial) if g.chance(0.3) else None
    settings["output_shape"] = [max(d) + g.one_of(0, 1) for d in x.dims[2:]] if g.chance(0.1) else None
    weights = g.weights(x.fixed(1), g.one_of(1, 2), *settings["kernel_shape"])
    return g.op("ConvTranspose", x, weights, group=g.one_of(1, 1, x.fixed(1)), **settings)


def pool(g, x=None):
    x = x or (image(g) if g.chance(0.7) else g.pick("float32", [3, 4, 5]))
    if g.chance(0.15):
        return g.op(g.one_of("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), x)
    op_type = g.one_of("MaxPool", "MaxPool", "AveragePool", "AveragePool", "LpPool")
    outputs = 2 if op_type == "MaxPool" and g.chance(0.2) else 1
    return g.op(op_type, x, outputs=outputs, ceil_mode=g.one_of(0, 1), count_include_pad=g.one_of(0, 1), **window(g, x))


def batch_norm(g, x=None):
    x = x or image(g)
    return g.op("BatchNormalization", x, *[g.weights(x.fixed(1), positive=index == 3) for index in range(4)])


def normalize(g):
    x = g.pick("float32", RANKED)
    return g.one_of(
        lambda: g.op("LayerNormalization", x, g.weights(x.fixed(-1)), outputs=g.one_of(1, 3)),
        lambda: g.op("RMSNormalization", x, g.weights(x.fixed(-1))),
        lambda: g.op("InstanceNormalization", x, g.weights(x.fixed(1)), g.weights(x.fixed(1))),
        lambda: g.op("LpNormalization", x, axis=g.axis(x.rank)),
        lambda: g.op("LRN", x, size=3),
        lambda: g.op("DequantizeLinear", g.op("QuantizeLinear", x, 0.5, np.array(3, "uint8")), 0.5),
        lambda: g.op("DynamicQuantizeLinear", x, outputs=3),
    )()


def recurrent(g):
    x, (op_type, gates) = g.pick("float32", [3]), g.one_of(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, ways = g.one_of(("forward", 1), ("reverse", 1), ("bidirectional", 2))
    weights = g.weights(ways, gates * 2, x.fixed(2)), g.weights(ways, gates * 2, 2)
    return g.op(op_type, x, *weights, outputs=2, hidden_size=2, direction=direction)


def einsum(g):
    x = g.pick("float32", [2, 3])
    letters = "ijk"[: x.rank]
    result = "".join(g.rng.sample(letters, g.rng.randint(0, x.rank)))
    if g.chance(0.3):
        return g.op("Einsum", x, equation=g.one_of(f"{letters}->{result}", "...i->...", "...ij->...ji", letters[::-1]))
    other = broadcastable(g, x)
    need(other.rank <= x.rank)
    return g.op("Einsum", x, other, equation=f"{letters},{letters[x.rank - other.rank :]}->{result}")


def _reverse_sequence(g, x):
    lengths = g.op("Expand", [1], dim(g, g.pick(ranks=RANKED)))
    need(x.rank >= 2)  # or the runtime aborts
    return g.op("ReverseSequence", x, lengths, batch_axis=0, time_axis=1)


def assorted(g):
    x = g.pick()
    return g.one_of(
        lambda: g.op("Trilu", x, upper=g.one_of(0, 1)),
        lambda: g.op("EyeLike", g.pick(ranks=[2])),
        lambda: g.op("OneHot", g.pick("int64"), scalar(g, count(g)), [0.0, 1.0], axis=g.one_of(0, -1)),
        lambda: g.op("SpaceToDepth", image(g, [4]), blocksize=2),
        lambda: g.op("DepthToSpace", g.pick("float32", [4]), blocksize=2),
        lambda: g.op("CenterCropPad", x, vector(g, [count(g)]), axes=[g.axis(x.rank)]),
        lambda: _reverse_sequence(g, x),
        lambda: g.op("GridSample", image(g, [4]), g.input([1, *g.rng.choices(list(g.witnesses[0]), k=2), 2])),
        lambda: g.op("HannWindow", scalar(g, count(g))),
        lambda: g.op("DFT", g.op("Unsqueeze", g.pick("float32", [2]), axes=[2]), onesided=g.one_of(0, 1)),
        lambda: g.op("Clip", x, min=-1.0, max=g.one_of(None, 1.0)),
        lambda: g.op(g.one_of("IsNaN", "IsInf", "Not", "BitwiseNot"), x),
    )()


MOTIFS = [
    *[binary] * 4,
    *[conv, pool, reduce_, matmul, assorted] * 2,
    *[activation, cast, where, gemm, conv_transpose, batch_norm, normalize, recurrent, einsum],
]
