"""Motifs for attention, detection, signals and ONNX Runtime's own operators."""

import numpy as np

from .arithmetic import count, dim, scalar, vector
from .builder import need
from .layers import broadcastable, image
from .layout import RANKED, partner

MICROSOFT = "com.microsoft"


def _symbols(g, how_many):
    return g.rng.choices(list(g.witnesses[0]), k=how_many)


def attention(g):
    batch, seq, other, past = _symbols(g, 4)
    heads, cached = g.one_of(1, 2), g.chance(0.5)
    caches = [g.input([batch, heads, past, 4]) for _ in range(2 * cached)]
    if g.opset < 23 or g.chance(0.3):
        operands = [g.input([batch, length, heads * 4]) for length in (seq, other, other)]
        operands += [None, None, None, *caches] * cached
        return g.op("MultiHeadAttention", *operands, outputs=1 + 2 * cached, domain=MICROSOFT, num_heads=heads)
    keys = [g.input([batch, heads, other, 4]) for _ in range(2)]
    mask = g.input(g.one_of([seq, other], [1, other], [batch, 1, seq, other]), "bool") if g.chance(0.4) else None
    return g.op("Attention", g.input([batch, 2, seq, 4]), *keys, mask, *caches, outputs=1 + 2 * cached)


def rotary(g):
    batch, seq, longest = _symbols(g, 3)
    x, table = g.input([batch, 2, seq, 4]), g.input([longest, 2])
    if g.opset >= 23:
        return g.op("RotaryEmbedding", x, table, table, g.input([batch, seq], "int64"))
    return g.op("RotaryEmbedding", x, g.input([batch, seq], "int64"), table, table, domain=MICROSOFT)


def fused(g):
    x = g.pick("float32", RANKED)
    row = g.input([g.declarable(x.dims[-1])])
    flips = {"transA": g.one_of(0, 1), "transB": g.one_of(0, 1)}
    return g.one_of(
        lambda: g.op(g.one_of("Gelu", "QuickGelu", "FastGelu"), x, domain=MICROSOFT),
        lambda: g.op(g.one_of("BiasGelu", "FastGelu"), x, row, domain=MICROSOFT),
        lambda: g.op("SkipLayerNormalization", x, broadcastable(g, x), row, row, domain=MICROSOFT),
        lambda: g.op("SkipSimplifiedLayerNormalization", x, partner(g, x), row, domain=MICROSOFT),
        lambda: g.op("FusedMatMul", x, partner(g, x, -min(x.rank, 2)), domain=MICROSOFT, **flips),
    )()


def vision(g):
    x, (boxes, classes) = image(g, [4]), _symbols(g, 2)

    def unpool():
        settings = {"kernel_shape": [2, 2], "strides": [g.one_of(1, 2), 2]}
        return g.op("MaxUnpool", *g.op("MaxPool", x, outputs=2, **settings), **settings)

    def fold():
        shape = vector(g, [dim(g, x, 2), dim(g, x, 3)])
        return g.op("Col2Im", g.op("Reshape", x, [0, 0, -1]), shape, [1, 1], strides=[1, 1])

    return g.one_of(
        unpool,
        fold,
        lambda: g.op("RoiAlign", x, g.input([boxes, 4]), g.input([boxes], "int64"), output_height=2, output_width=3),
        lambda: g.op("NonMaxSuppression", g.input([1, boxes, 4]), g.input([1, classes, boxes]), count(g), [0.5]),
        lambda: g.op("AffineGrid", g.input([g.declarable(x.dims[0]), 2, 3]), g.op("Shape", x)),
        lambda: g.op("GroupNormalization", x, g.weights(x.fixed(1)), g.weights(x.fixed(1)), num_groups=1),
    )()


def numerics(g):
    x = g.pick("float32", [2, 3])

    def loss():
        labels = g.input([g.declarable(d) for d in (x.dims[0], *x.dims[2:])], "int64")
        op_type = g.one_of("SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss")
        return g.op(op_type, x, labels, reduction=g.one_of("none", "mean"))

    def spectrogram():
        need(x.rank == 2)
        signal, frame = g.op("Unsqueeze", x, axes=[2]), np.ones(g.one_of(2, 4), "float32")
        return g.op("STFT", signal, scalar(g, g.one_of(1, 2, 3)), frame, onesided=g.one_of(0, 1))

    return g.one_of(loss, spectrogram, lambda: g.op("Det", x), lambda: g.op("MeanVarianceNormalization", x, axes=[0]))()


MOTIFS = [attention, rotary, fused, vision, numerics]
