"""Motifs that an optimizer acts on, and near misses that it must leave alone."""

import numpy as np

from . import layers, layout
from .arithmetic import FAR
from .builder import need


def chain(g):
    x = g.pick()
    steps = g.one_of(
        [layers.cast],
        [layout.transpose],
        [layout.slice_],
        [layout.pad],
        [layout.expand],
        [layout.reshape, layout.flatten, layout.squeeze, layout.unsqueeze],
        [layout.transpose, layers.activation, layers.cast],
    )
    for _ in range(g.one_of(2, 2, 3)):
        x = g.rng.choice(steps)(g, x)
    return x


def no_op(g):
    x = g.pick()
    order, shape = g.rng.sample(range(x.rank), x.rank), [1] * g.one_of(0, 0, 1, x.rank, x.rank + 1)
    return g.one_of(
        lambda: g.op(g.one_of("Identity", "Dropout"), x),
        lambda: g.op(g.one_of("Add", "Sub"), x, np.full(shape, g.one_of(0, 0, 0, 1e-3)).astype(x.dtype)),
        lambda: g.op(g.one_of("Mul", "Div", "Pow"), x, np.ones(shape, x.dtype)),
        lambda: g.cast(x, x.dtype),
        lambda: g.cast(layers.cast(g, x), x.dtype),
        lambda: g.op(g.one_of("Reshape", "Expand"), x, g.op("Shape", x)),
        lambda: g.op("Transpose", g.op("Transpose", x, perm=order), perm=np.argsort(order).tolist()),
        lambda: g.op("Slice", x, starts=[0], ends=[g.one_of(FAR[0], FAR[0], 12)], axes=[g.axis(x.rank)]),
        lambda: g.op("Pad", x, pads=[0] * 2 * x.rank),
        lambda: g.op("Tile", x, [1] * x.rank),
        lambda: g.op("Concat", *g.op("Split", x, outputs=2, num_outputs=2), axis=g.one_of(0, 0, x.rank - 1)),
        lambda: g.op("Squeeze", g.op("Unsqueeze", x, axes=[0]), axes=[0]),
        lambda: g.op(op_type := g.one_of("Neg", "Not", "Relu", "Abs"), g.op(op_type, x)),
        lambda: g.op("Where", np.full(shape, g.chance(0.5)), x, layers.broadcastable(g, x)),
    )()


def repeated(g):
    x, op_type = g.pick(), g.one_of("Relu", "Neg", "Tanh", "Abs")
    return g.op("Add", g.op(op_type, x), g.op(op_type, x))


def conv_block(g):
    x = layers.image(g)
    if g.chance(0.5):
        sides = [[0, 0, *g.rng.choices([0, 1, 1, 2], k=x.rank - 2)] for _ in range(2)]
        x = g.op("Pad", x, pads=sides[0] + sides[1], mode=g.one_of("constant", "constant", "constant", "edge"))
        if g.chance(0.3):
            return layers.pool(g, x)
    x = layers.conv(g, x)
    if g.chance(0.6):
        return layers.batch_norm(g, x)
    return g.op(g.one_of("Add", "Mul"), x, g.weights(g.one_of(1, x.fixed(1)), *[1] * (x.rank - 2)))


def linear(g):
    x, width = g.pick("float32", range(2, 5)), g.one_of(2, 3)
    need(x.fixed(-1))
    product = g.op("MatMul", x, g.weights(x.fixed(-1), width))
    result = g.op("Add", *[product, g.weights(*g.one_of([width], [width], [1, width], []))][:: g.one_of(1, -1)])
    return layers.batch_norm(g, result) if x.rank == 2 and g.chance(0.3) else result


def constant_arithmetic(g):
    x = g.pick("float32")
    for _ in range(2):
        x = g.op(g.one_of("Add", "Mul", "Sub", "Div"), x, g.op("Sqrt", g.weights(positive=True)))
    return x


MOTIFS = [chain, chain, chain, no_op, no_op, no_op, repeated, conv_block, conv_block, linear, constant_arithmetic]
