"""Motifs with bodies or sequences."""

import numpy as np

from . import layers, layout
from .arithmetic import condition, count, scalar
from .builder import need

_STEPS = (layout.slice_, layout.slice_, layout.pad, layout.transpose, layout.reshape, layout.expand, layers.activation)


def _step(body, x):
    """A value of the body's own, of the same type as `x`."""
    if x.rank and body.chance(0.4):
        axis = body.axis(x.rank)
        return body.op("Concat", x, layout.partner(body, x, axis), axis=axis)
    return body.op("Identity", x) if body.chance(0.2) else body.rng.choice(_STEPS)(body, x)


def branch(g):
    x, bodies = g.pick(), {}
    test = condition(g) if g.chance(0.7) else g.input([], "bool") if g.chance(0.7) else g.constant(g.chance(0.5))
    for name in ("then_branch", "else_branch"):
        body = g.child()
        result = count(body) if x.dtype == "int64" and g.chance(0.5) else _step(body, x)
        result = body.op("Identity", result)
        bodies[name] = body.graph([], [result.info()])
    return g.op("If", test, **bodies)


def loop(g):
    x, body = g.pick(), g.child()
    index, going, carried = (
        body.value("b", samples) for samples in ([np.array(0)] * 2, [np.array(True)] * 2, x.samples)
    )
    body.pool.append(carried)
    going_on = body.op("Less", index, g.one_of(1, 2)) if g.chance(0.25) else body.op("Identity", going)
    need(going_on.dtype == bool)
    results = [going_on, _step(body, carried)]
    need(all(after.size <= before.size * 2 for after, before in zip(results[1].samples, x.samples)))
    if g.chance(0.5):
        results.append(body.op("Identity", g.one_of(index, body.pick())))
    graph = body.graph([index.info(True), going.info(True), carried.info()], [result.info() for result in results])
    trips = scalar(g, g.op("Min", count(g), [5]) if g.chance(0.6) else g.one_of(0, 1, 2, 3))
    return g.op("Loop", trips, np.array(True), x, outputs=len(results) - 1, body=graph)


def scan(g):
    x, body = g.pick(ranks=layout.RANKED), g.child()
    need(g.opset >= 9 and all(sample.size for sample in x.samples))
    axis = g.rng.randrange(x.rank)
    row = body.value("b", [np.asarray(np.take(sample, 0, axis)) for sample in x.samples])
    result = _step(body, row)
    graph = body.graph([row.info()], [result.info()])
    axes = {"scan_input_axes": [axis], "scan_output_axes": [g.rng.randint(0, result.rank)]}
    return g.op("Scan", x, body=graph, num_scan_inputs=1, **axes)


def sequence(g):
    x = g.pick(ranks=layout.RANKED)
    axis = g.axis(x.rank)
    if g.chance(0.6):
        items = g.op("SplitToSequence", x, split=g.one_of(None, 2, 3), axis=axis, keepdims=g.one_of(0, 1))
    else:
        items = g.op("SequenceConstruct", x, layout.partner(g, x, axis))
    if g.chance(0.3):
        items = g.op("SequenceInsert", items, x) if g.chance(0.5) else g.op("SequenceErase", items)
    return g.one_of(
        lambda: g.op("ConcatFromSequence", items, axis=axis, new_axis=g.one_of(0, 0, 1)),
        lambda: g.op("SequenceAt", items, g.one_of(0, 1, -1)),
        lambda: g.op("SequenceLength", items),
    )()


MOTIFS = [branch, branch, loop, loop, scan, sequence]
