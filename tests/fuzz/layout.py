"""Motifs that make, cut, join and rearrange tensors. Each adds a few nodes and returns its results."""

import numpy as np

from .arithmetic import COMPARISONS, FAR, SCALES, condition, count, dim, listed, real, scalar, size, vector
from .builder import need, tensor_proto

RANKED = range(1, 6)


def reshape(g, x=None):
    x = x or g.pick()
    target, axis, allowzero = [], 0, int(g.opset >= 14 and g.chance(0.2))
    while axis < x.rank:
        style = g.one_of("keep", "keep", "copy", "merge", "split", "one", "number")
        if style == "copy" and len(target) == axis and not allowzero:
            target.append(0)
        elif style == "merge" and axis + 1 < x.rank:
            target.append(g.op("Mul", dim(g, x, axis), dim(g, x, axis + 1)))
            axis += 1
        elif style == "split":
            factor = g.one_of(2, 2, 3, 4)
            target += [g.op("Div", dim(g, x, axis), [factor]), factor][:: g.one_of(1, -1)]
        else:
            same = style == "number" and len(set(x.dims[axis])) == 1
            target += [1] * (style == "one") + [x.fixed(axis) if same else dim(g, x, axis)]
        axis += 1
    if g.chance(0.2):
        g.rng.shuffle(target)
    if target and g.chance(0.5):
        start = g.rng.randrange(len(target))
        target[start : start + g.one_of(1, 1, 2)] = [-1]
    if g.chance(0.15):
        target = [g.one_of(1, 2, 3, 0) if g.chance(0.4) else size(g), -1][:: g.one_of(1, -1)]
    return g.op("Reshape", x, vector(g, target), allowzero=allowzero)


def reshape_like(g):
    x = g.pick()
    other = g.pick(where=lambda v: [s.size for s in v.samples] == [s.size for s in x.samples])
    return g.op("Reshape", x, g.op("Shape", other))


def flatten(g, x=None):
    x = x or g.pick()
    return g.op("Flatten", x, axis=g.rng.randint(-x.rank, x.rank))


def squeeze(g, x=None):
    x = x or g.pick(ranks=RANKED)
    ones = [axis - x.rank * (g.opset >= 11 and g.chance(0.3)) for axis, d in enumerate(x.dims) if set(d) == {1}]
    if ones and g.chance(0.7):
        return g.op("Squeeze", x, axes=g.rng.sample(ones, g.rng.randint(1, len(ones))))
    tight = g.op("Squeeze", x)
    return g.one_of(flatten, lambda g, x: g.op("Reshape", x, [-1]), lambda g, x: x)(g, tight)


def unsqueeze(g, x=None):
    x, added = x or g.pick(), g.one_of(1, 1, 2)
    return g.op("Unsqueeze", x, axes=g.axes(x.rank + added, added))


def transpose(g, x=None):
    x = x or g.pick(ranks=RANKED)
    return g.op("Transpose", x, perm=g.rng.sample(range(x.rank), x.rank) if g.chance(0.85) else None)


def slice_(g, x=None):
    x = x or g.pick(ranks=RANKED)
    axes, computed = g.axes(x.rank), g.opset >= 10 and g.chance(0.5)

    def bound(usual):
        if computed and g.chance(0.5):
            return size(g) if g.chance(0.9) else g.op("Where", condition(g), [g.rng.choice(FAR)], size(g, 1))
        return g.one_of(usual, usual, usual, g.rng.randint(-5, 5), g.rng.randint(-5, 5), g.rng.choice(FAR))

    steps = [g.one_of(1, 1, 1, 2, 3, -1, -2) if g.opset >= 10 else 1 for _ in axes]
    starts, ends = [bound(0 if s > 0 else -1) for s in steps], [bound(FAR[s < 0]) for s in steps]
    if computed and g.chance(0.15):
        steps[0] = size(g, 1)
    return g.op(
        "Slice",
        x,
        starts=listed(g, starts),
        ends=listed(g, ends),
        axes=None if g.chance(0.1) else axes,
        steps=None if steps == [1] * len(axes) and g.chance(0.5) else listed(g, steps),
    )


def partner(g, x, but=None):
    """A tensor of the same type and shape, but for one axis."""

    def fits(v):
        return all(a == b or (but is not None and i == but % x.rank) for i, (a, b) in enumerate(zip(v.dims, x.dims)))

    if g.chance(0.65):
        return g.pick(x.dtype, [x.rank], fits)
    shape = [g.declarable(d) for d in x.dims]
    if but is not None:
        shape[but] = g.one_of(*g.witnesses[0], 0, 1, 2)
    return g.input(shape, x.dtype)


def concat(g):
    x = g.pick(ranks=RANKED)
    axis = g.axis(x.rank)
    parts = [x, *[partner(g, x, axis) for _ in range(g.one_of(0, 1, 1, 1, 2))]]
    return g.op("Concat", *g.rng.sample(parts, len(parts)), axis=axis)


def split(g):
    x, parts = g.pick(ranks=RANKED), g.one_of(2, 2, 3, 4)
    axis = g.axis(x.rank)
    if g.chance(0.5):
        return g.op("Split", x, axis=axis, outputs=parts, num_outputs=parts)
    first = count(g) if g.chance(0.5) else g.constant([g.rng.randint(0, 2)])
    sizes = vector(g, [first, g.op("Sub", dim(g, x, axis), first)]) if g.opset >= 13 else [1, x.fixed(axis) - 1]
    return g.op("Split", x, axis=axis, outputs=2, split=sizes)


def expand(g, x=None):
    x = x or g.pick()
    target = [g.one_of(1, 2) if g.chance(0.5) else count(g) for _ in range(g.one_of(0, 0, 1))]
    for axis in range(0 if target else g.rng.randint(0, x.rank) // 2, x.rank):
        target.append(count(g) if set(x.dims[axis]) == {1} else g.one_of(1, -1) if g.chance(0.5) else dim(g, x, axis))
    shape = vector(g, target)
    if -1 in target:
        ones = g.op("ConstantOfShape", g.op("Shape", shape), value=tensor_proto("", np.array([1])))
        shape = g.op("Where", g.op("Equal", shape, g.op("Mul", ones, -1)), ones, shape)
    return g.op("Expand", x, shape)


def tile(g):
    x = g.pick(ranks=range(1, 5))
    return g.op("Tile", x, vector(g, [count(g, most=8) if g.chance(0.2) else g.one_of(1, 1, 1, 2, 3) for _ in x.dims]))


def pad(g, x=None):
    x = x or g.pick(ranks=RANKED)
    need(x.rank)
    axes = g.axes(x.rank) if g.opset >= 18 and g.chance(0.4) else None
    pads = [g.one_of(0, 0, 0, 0, 1, 2, 3, -1, -2) for _ in range(2 * len(axes or x.dims))]
    if g.opset >= 11 and g.chance(0.4):
        pads[g.rng.randrange(len(pads))] = size(g)
    modes = ["constant", "constant", "reflect", "edge", *["wrap"] * (g.opset >= 19)]
    return g.op("Pad", x, pads=listed(g, pads), axes=axes, mode=g.rng.choice(modes))


def resize(g):
    x = g.pick("float32", range(2, 6))
    mode, axes = g.one_of("nearest", "nearest", "linear"), g.axes(x.rank) if g.opset >= 18 and g.chance(0.4) else None
    changed = [axes is not None or axis >= x.rank - 2 for axis in range(len(axes or x.dims))]
    if g.opset >= 11 and g.chance(0.4):
        sizes = vector(g, [count(g) if free else dim(g, x, axis) for axis, free in enumerate(changed)])
        policy, nothing = g.one_of("stretch", "stretch", "not_larger", "not_smaller"), np.zeros(0, "float32")
        unused = [nothing] * 2 if g.opset < 13 else []
        return g.op("Resize", x, *unused, sizes=sizes, axes=axes, mode=mode, keep_aspect_ratio_policy=policy)
    scales = [g.rng.choice(SCALES) if free else 1.0 for free in changed]
    if g.opset >= 9 and g.chance(0.2):
        ratio = g.op("Div", g.cast(count(g), "float32"), g.cast(dim(g, x, -1), "float32"))
        scales = g.op("Concat", scales[:-1] or np.zeros(0, "float32"), ratio, axis=0)
    roi = np.zeros(0, "float32") if g.opset < 13 else None
    return g.op("Resize" if g.opset >= 10 else "Upsample", x, roi=roi, scales=scales, axes=axes, mode=mode)


def filled(g):
    shape = g.op("Shape", g.pick()) if g.chance(0.4) else vector(g, [count(g) for _ in range(g.one_of(1, 2))])
    fill = g.one_of(None, np.array([1]), np.array([0]), np.array([-2]), np.array([True]), np.array([1.5], "float32"))
    return g.op("ConstantOfShape", shape, value=None if fill is None else tensor_proto("", fill))


def arange(g):
    if g.chance(0.2):
        return g.op("Range", g.one_of(0.0, 0.5), scalar(g, real(g)), g.one_of(1.0, 0.5, 2.0, 0.3, 3.0))
    if g.chance(0.15):
        start, length = g.one_of(0, 0, 2), g.one_of(9, 12, 300)
        return g.op("Slice", np.arange(start, start + length)[None], starts=[0], ends=count(g), axes=[1])
    delta = size(g, 1) if g.chance(0.15) else g.one_of(1, 1, 1, 2, 3, -1, -2)
    ends = [size(g) if g.chance(0.4) else 0, size(g)][:: -1 if delta in (-1, -2) else 1]
    bounds = [scalar(g, entry) for entry in (*ends, delta)]
    return g.op("Range", *([g.cast(bound, "int32") for bound in bounds] if g.chance(0.1) else bounds))


def positions(g):
    """Integer tensors as position ids are made, and then used as indices."""
    x = g.pick("int64", RANKED) if g.chance(0.4) else g.one_of(arange, arange, filled)(g)
    for _ in range(g.rng.randint(0, 3)):
        x = g.one_of(slice_, slice_, unsqueeze, transpose, expand, reshape, cumulative, shifted, shifted, gather)(g, x)
    return x, g.op("Gather", g.weights(g.one_of(8, 13, 40)) if g.chance(0.6) else g.pick(ranks=[1, 2]), x)


def shifted(g, x):
    other = g.cast(size(g, 1), x.dtype) if g.chance(0.4) else g.constant(g.one_of(1, 2, -1), x.dtype)
    return g.op(g.one_of("Add", "Add", "Sub", "Mul", "Div", "Mod", "Min"), *[x, other][:: g.one_of(1, 1, -1)])


def cumulative(g, x=None):
    x = x or g.pick(ranks=RANKED)
    return g.op("CumSum", x, g.axis(x.rank), exclusive=g.one_of(0, 0, 1), reverse=g.one_of(0, 0, 1))


def gather(g, x=None):
    x = x or g.pick(ranks=RANKED)
    need(x.rank)
    indices = g.one_of(0, -1, 1, [0], [1, 0], [[0, -1]], [2], None, None)
    indices = indices if indices is not None else g.pick("int64") if g.chance(0.5) else size(g)
    return g.op("Gather", x, indices, axis=g.axis(x.rank))


def by_elements(g):
    x = g.pick(ranks=RANKED)
    indices = g.constant(g.data.integers(-2, 2, [g.one_of(1, 1, 2) for _ in x.dims]))
    indices = g.pick("int64", [x.rank]) if g.chance(0.4) else indices
    axis = g.axis(x.rank)
    taken = g.op("GatherElements", x, indices, axis=axis)
    reduction = g.one_of("none", "add")
    return taken, g.op("ScatterElements", x, indices, taken, axis=axis, reduction=reduction)


def by_tuples(g):
    x = g.pick(ranks=RANKED)
    if x.rank > 1 and g.opset >= 12 and g.chance(0.2):
        indices = g.op("Expand", [[0]], vector(g, [dim(g, x, 0), 1]))
        return g.op("GatherND", x, indices, batch_dims=1)
    indices = g.constant(g.data.integers(-2, 3, [*[g.one_of(1, 2)] * g.one_of(0, 1, 2), g.rng.randint(1, x.rank)]))
    indices = g.op("Unsqueeze", g.pick("int64"), axes=[-1]) if g.chance(0.3) else indices
    taken = g.op("GatherND", x, indices)
    need(x.dtype != bool)
    return taken, g.op("ScatterND", x, indices, g.op("Add", taken, taken), reduction=g.one_of("none", "none", "add"))


def mask(g, x=None):
    x = x or g.pick()
    return x if x.dtype == bool else g.op(g.rng.choice(COMPARISONS), x, g.constant(g.one_of(0, 0, 1), x.dtype))


def _disguised(g, x):
    for _ in range(g.rng.randint(0, 2)):
        x = g.one_of(expand, reshape, transpose, slice_, lambda g, x: g.op("Not", x))(g, x)
    return g.cast(x, "float32") if g.chance(0.2) else x


def data_dependent(g):
    x = g.pick()
    return g.one_of(
        lambda: g.op("NonZero", x),
        lambda: [g.op("NonZero", chosen) for chosen in [mask(g, x)] * 2],
        lambda: [g.op("NonZero", mask(g, source)) for source in (x, partner(g, x))],
        lambda: [g.op("NonZero", _disguised(g, chosen)) for chosen in [mask(g, x)] * 3],
        lambda: g.op("GatherND", x, g.op("Transpose", g.op("NonZero", mask(g, x)))),
        lambda: g.op("Unique", x, outputs=4, axis=g.axis(x.rank) if g.chance(0.5) else None),
        lambda: g.op("Compress", x, mask(g, g.pick(ranks=[1])), axis=g.axis(x.rank) if g.chance(0.7) else None),
        lambda: g.op("TopK", x, count(g) if g.chance(0.6) else [g.one_of(1, 2)], outputs=2, axis=g.axis(x.rank)),
    )()


def sizes_alone(g):
    """Small tensors whose elements are followed, for the other motifs to work on."""
    return g.one_of(
        lambda: g.op("Shape", g.pick(), start=g.one_of(None, 1, -2, -9), end=g.one_of(None, -1, 2, 9)),
        lambda: g.op("Reshape", vector(g, [size(g, 1) for _ in range(4)]), g.one_of([2, 2], [1, 4], [2, 1, 2])),
        lambda: size(g, 3),
        lambda: real(g),
        lambda: condition(g),
        lambda: g.weights(*g.one_of([2, 3], [3], [2, 1, 2], []), dtype=g.one_of("int64", "int64", "float32", "int32")),
    )()


MOTIFS = [
    *[reshape, slice_, positions, sizes_alone] * 3,
    *[concat, expand, pad, resize, split, arange, gather] * 2,
    *[reshape_like, flatten, squeeze, unsqueeze, transpose, tile, filled, cumulative],
    *[by_elements, by_tuples, mask, data_dependent],
]
