"""Sizes and values worth trying on two models: plain ones, the prover's leads, and the graphs' own thresholds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, ModelProto, TensorProto, helper, numpy_helper

from infer.constraints import satisfy
from infer.dims import Cond, Dim, evaluate, product, symbol, symbols_of
from infer.solving import Solution, State

from ..proof.algebra.casts import NUMERIC
from ..proof.algebra.numeric import Array
from .programs import graphs, named_constants

MAX_ELEMENTS = 2**23
"""Of all inputs together."""

_DISTINCT = (2, 3, 5, 4, 7, 6)
_SMALL = 16

Sizes = dict[str, int]


class Style(NamedTuple):
    """How inputs are filled. Floats are normal noise times `scale`, and integers lie in `range(low, high)`."""

    scale: float = 1.0
    sign: int = 0
    low: int = 0
    high: int = 2
    choices: tuple[float, ...] = ()
    """If given, floats are drawn from these."""
    whole: tuple[int, ...] = ()
    """If given, integers are drawn from these."""
    only: int | None = None
    """The one input that gets this style, where the others stay plain."""

    @property
    def moderate(self) -> bool:
        """Floats that neither overflow nor underflow in a usual model."""
        return 0.1 <= self.scale <= 3 and all(item == 0 or 0.1 <= abs(item) <= 3 for item in self.choices)


PLAIN = Style()
MODERATE = (PLAIN, Style(3, -1, -4, 5), Style(1, 1, 1, 9))


class Thresholds(NamedTuple):
    integers: list[int]
    floats: list[float]


def thresholds(models: Sequence[ModelProto]) -> Thresholds:
    """The small constants of the models, those that only one has first, and the places where large ones differ."""
    found: list[dict[float, None]] = []
    tables: list[dict[str, TensorProto]] = []
    for model in models:
        tables.append({name: t for name, t in named_constants(model) if t.data_type in NUMERIC and not t.external_data})
        numbers = [item for t in tables[-1].values() if prod(t.dims) <= _SMALL for item in _items(t)]
        for attribute in (a for graph in graphs(model.graph) for node in graph.node for a in node.attribute):
            numbers += [*attribute.ints[:_SMALL], *attribute.floats[:_SMALL]]
            numbers += (
                [attribute.f] if attribute.type == AttributeProto.FLOAT else [attribute.i] * (attribute.name != "to")
            )
        found.append(dict.fromkeys(numbers))
    places = [at for name, t in tables[0].items() if name in tables[-1] for at in _first_change(t, tables[-1][name])]
    ordered = [*places, *sorted({**found[0], **found[-1]}, key=lambda item: item in found[0] and item in found[-1])]
    return Thresholds(
        list(dict.fromkeys(int(item) for item in ordered if abs(item) < 2**62 and item == int(item))),
        [float(item) for item in ordered if 0 < abs(item) < 1e38],
    )


def _items(tensor: TensorProto) -> list[float]:
    array = numpy_helper.to_array(tensor).ravel()
    return list(array.tolist() if array.dtype.kind in "iu" else array.astype(np.float64).tolist())


def _first_change(first: TensorProto, second: TensorProto) -> list[int]:
    if first.dims != second.dims or prod(first.dims) <= _SMALL or first == second:
        return []
    changes = np.argwhere(numpy_helper.to_array(first) != numpy_helper.to_array(second))
    return list(changes[0].tolist()) if len(changes) else []


def costs(solution: Solution) -> Iterator[Dim]:
    """For each node, the elements that it writes, and a share of the products that it sums."""
    for site in solution.scope.sites:
        written = sum(product(tensor.current().dims or ()) for tensor in site.results)
        yield written
        if len(site.operands) > 1 and (dims := site.operands[1].current().dims):
            if "Conv" in site.op_type:
                yield written * product(dims[1:]) // 8
            elif site.op_type in ("MatMul", "Gemm", "Einsum"):
                yield written * dims[-min(len(dims), 2)] // 32


class Sampler:
    def __init__(self, inputs: Mapping[str, State], found: Thresholds, costs: Iterable[Dim] = ()) -> None:
        """Every input has a type and a rank. `costs` are the amounts of work that a run takes."""
        self._costs = Counter([*costs, *[product(state.dims or ()) for state in inputs.values()]])
        self.inputs, self.found = inputs, found
        self.names = list(
            dict.fromkeys(n for s in inputs.values() for d in s.dims or () for n in sorted(symbols_of(d)))
        )

    def solve(self, conditions: Sequence[Cond], wanted: Mapping[str, int]) -> Sizes | None:
        """Sizes that meet the conditions, each as near to the wanted one as a short search finds."""
        fixed = list(conditions)
        if not (outcome := satisfy(fixed)).possible:
            return None
        for name in [*wanted, *[name for name in self.names if name not in wanted]]:
            size, aim = symbol(name), wanted.get(name, 1)
            for low, high in ((aim, aim), (aim, 2 * aim + 40), (1, 600), (0, 2**17)):
                if (narrower := satisfy([*fixed, size >= low, size <= high])).possible:
                    fixed, outcome = [*fixed, size >= low, size <= high], narrower
                    break
        sizes = {name: outcome.sizes.get(name, 1) for name in self.names}
        try:
            shapes = [self.shape(name, sizes) for name in self.inputs]
        except ZeroDivisionError:
            return None
        fits = all(0 <= dim <= MAX_ELEMENTS for shape in shapes for dim in shape)
        return sizes if fits and sum(map(prod, shapes)) <= MAX_ELEMENTS else None

    def shape(self, name: str, sizes: Sizes) -> list[int]:
        return [evaluate(dim, sizes) for dim in self.inputs[name].dims or ()]

    def work(self, sizes: Sizes) -> int:
        """Without what depends on data."""
        total = 0
        for cost, count in self._costs.items():
            with suppress(KeyError, ZeroDivisionError):
                total += abs(evaluate(cost, sizes)) * count
        return total

    def distinct(self, shift: int = 0) -> Sizes:
        return {name: _DISTINCT[(at + shift) % len(_DISTINCT)] for at, name in enumerate(self.names)}

    def wishes(self) -> Iterator[Sizes]:
        """Sizes without a 0."""
        yield from (self.distinct(shift) for shift in (0, 2))
        yield from (dict.fromkeys(self.names, size) for size in (1, 3, 8))
        yield from ({name: 1} | _without(self.distinct(), name) for name in self.names)
        limits = [abs(limit) for limit in self.found.integers if 1 < abs(limit) <= MAX_ELEMENTS]
        for size in dict.fromkeys([*[limit + 1 for limit in limits[:12]], 33, *limits[:12], 130, 2050, 70_000]):
            yield from ({name: size} for name in self.names)
            if size <= 33:
                yield dict.fromkeys(self.names, size)

    def empty_wishes(self) -> Iterator[Sizes]:
        for count in (1, 2):
            for at in range(len(self.names)):
                for other in range(at + 1, len(self.names)) if count == 2 else (at,):
                    zeros = dict.fromkeys([self.names[at], self.names[other]], 0)
                    yield zeros | _without(self.distinct(), *zeros)
        yield dict.fromkeys(self.names, 0)

    def styles(self, values: Iterable[float] = ()) -> Iterator[Style]:
        """`values` are what the prover suggests."""
        integers, floats = self.found
        if suggested := tuple(values):
            yield Style(choices=suggested, whole=tuple(int(value) for value in suggested))
        for limit in integers[:3]:
            yield from (Style(whole=(limit,), only=at) for at in range(len(self.inputs)) if len(self.inputs) < 8)
        yield from (Style(10.0**power, 0, -(3**bits), 3**bits) for power, bits in ((1, 2), (-2, 3), (3, 5), (-4, 7)))
        yield from (Style(10.0**power, 0, 0, 2**bits) for power, bits in ((6, 8), (-7, 16), (10, 31), (-12, 62)))
        yield Style(choices=(-2, -1, 0, 1, 2), low=-2, high=3)
        yield Style(choices=(-2.5, -1.5, -0.5, 0.5, 1.5, 2.5), low=-(2**62), high=2**62)
        yield Style(choices=(0,), high=1)
        for mark in floats[:10]:
            near = (mark, -mark, mark / 2, mark * 2, -mark * 2, mark * 1.01, mark * 0.99)
            yield Style(choices=near, whole=tuple(int(item) + step for item in near[:2] for step in (-1, 0, 1)))
            yield Style(abs(mark))

    def feeds(self, sizes: Sizes, style: Style, seed: int = 0) -> dict[str, Array]:
        random = np.random.default_rng(seed)
        return {
            name: _filled(random, self.shape(name, sizes), state.dtype, style if style.only in (None, at) else PLAIN)
            for at, (name, state) in enumerate(self.inputs.items())
        }


def _without(sizes: Sizes, *names: str) -> Sizes:
    return {name: size for name, size in sizes.items() if name not in names}


def _filled(random: np.random.Generator, shape: Sequence[int], dtype: int, style: Style) -> Array:
    kind = helper.tensor_dtype_to_np_dtype(dtype)
    if kind.kind == "b":
        return np.asarray(random.integers(0, 2, shape), kind)
    if kind.kind in "iu":
        least, most = max(int(np.iinfo(kind).min), -(2**62)), min(int(np.iinfo(kind).max), 2**62)
        # The least integer divided by -1 is a hardware fault, which would end the process.
        least += kind.kind == "i" and kind.itemsize >= 4
        if style.whole:
            return np.asarray(random.choice([min(max(item, least), most) for item in style.whole], shape), kind)
        return np.asarray(random.integers(max(style.low, least), min(style.high, most + 1), shape), kind)
    noise = random.choice(style.choices, shape) if style.choices else random.standard_normal(shape) * style.scale
    with np.errstate(over="ignore"):
        array = np.asarray(np.abs(noise) * style.sign if style.sign else noise).astype(kind)
    return np.asarray(np.where(np.isfinite(array), array, 1), kind)
