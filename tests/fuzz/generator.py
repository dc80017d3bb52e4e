"""Random valid models with symbolic inputs."""

import random
from math import prod
from typing import NamedTuple

import onnx

from tests.oracle import feeds, input_symbols, session
from tests.versions import skip_on_older_runtime

from . import control, layers, layout, redundancy, specialised
from .builder import Builder, Value, names_read

OPSETS = (7, 9, 10, 11, 11, 12, 13, 13, 14, 15, 16, 17, 17, 18, 18, 19, 20, 21, 22, 23, 24, 25)
_COMMON = (*layout.MOTIFS, *layers.MOTIFS, *control.MOTIFS, *redundancy.MOTIFS)
EVERYTHING = (*_COMMON, *specialised.MOTIFS)
OPTIMIZABLE = (*_COMMON, *redundancy.MOTIFS * 8)
"""For testing rewrites."""

_SMALL = (0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 11, 13)
_MAX_INPUT = 50_000
_CRASH_IF_EMPTY = ("GRU", "LSTM", "MultiHeadAttention")
_LARGE = (17, 30, 49, 100, 131, 257, 310)


class Case(NamedTuple):
    model: onnx.ModelProto
    points: list
    """Sizes for the input symbols. The model runs at the first two; the others are worth trying."""


def random_model(seed, motifs=EVERYTHING):
    return random_case(seed, motifs).model


def random_case(seed, motifs=EVERYTHING, oddness=0):
    """The same for the same seed. The model has no random operator."""
    skip_on_older_runtime("it lets invalid nodes into the random models")
    rng = random.Random(seed)
    while True:
        g = Builder(rng, rng.choice(OPSETS), _witnesses(rng), oddness)
        model = _build(g, motifs)
        if _runs(model, g.witnesses):
            return Case(
                model, [sizes for sizes in _points(rng, g.witnesses, input_symbols(model)) if _fits(model, sizes)]
            )


def _witnesses(rng):
    """Symbols that are equal, or 1, at both let a graph relate them."""
    witnesses = [dict(zip("NMK", rng.sample([2, 3, 4, 4, 5, 6, 6, 7, 8, 9, 12], 3))) for _ in range(2)]
    twin = rng.choice(["N", "N", "M", None])
    for sizes in witnesses:
        sizes["L"] = sizes.get(twin, 1) if rng.random() < 0.85 else 1
    return witnesses


def _build(g, motifs):
    while len(g.pool) < g.one_of(1, 2):
        with g.attempt():
            shape = g.rng.choices([*"NNMMKL", 1, 1, 2, 3, 4, 6], k=g.one_of(1, 2, 2, 3, 3, 4))
            g.pool.append(g.input(shape, g.one_of(*["float32"] * 8, "int64", "bool")))
    wanted, made = g.rng.randint(2, 7), []
    for _ in range(wanted * 6):
        with g.attempt():
            found = g.rng.choice(motifs)(g)
            results = [found] if isinstance(found, Value) else found
            made.append(results)
            # Little runs on an empty tensor, and some kernels crash on one.
            g.pool += [result for result in results if all(sample.size for sample in result.samples)]
        if len(made) == wanted:
            break
    read = {name for node in g.nodes for name in names_read(node)}
    computed = {name for node in g.nodes for name in node.output}
    results = dict.fromkeys(result for results in made for result in results if result.name in computed)
    outputs = [result.info(ranked=True) for result in results if result.name not in read or g.chance(0.15)]
    return g.model(g.graph(g.inputs, outputs))


def _runs(model, witnesses):
    """The runtime checks a whole model more strictly than its single nodes, and the data differ."""
    try:
        runner = session(model)
        return all(runner.run(None, feeds(model, sizes)) for sizes in witnesses)
    except Exception:
        return False


def _fits(model, sizes):
    if 0 in sizes.values() and any(node.op_type in _CRASH_IF_EMPTY for node in model.graph.node):
        return False
    shapes = [value.type.tensor_type.shape.dim for value in model.graph.input]
    return all(prod(sizes.get(dim.dim_param, dim.dim_value) for dim in shape) <= _MAX_INPUT for shape in shapes)


def _points(rng, witnesses, names):
    points = [*witnesses, *[dict.fromkeys(names, size) for size in (0, 1, 2, 3, 7)]]
    for name in names:
        points += [{**rng.choice(witnesses), name: size} for size in (0, 1, rng.choice(_SMALL), rng.choice(_LARGE))]
    points += [{name: rng.choice(_SMALL) for name in names} for _ in range(12)]
    chosen = [tuple(sizes[name] for name in names) for sizes in points]
    return [
        dict(zip(names, sizes)) for sizes in [*chosen[:2], *dict.fromkeys(c for c in chosen if c not in chosen[:2])]
    ]
