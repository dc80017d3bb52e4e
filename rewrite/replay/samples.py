"""Inputs worth trying on a model: their sizes, and the values that fill them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from infer.constraints import Satisfiability, satisfy
from infer.dims import Cond, Condition, Dim, Expr, evaluate, holds, product, symbol, symbols_of
from infer.facts import Element, ValueFactoid
from infer.graph import numpy_type
from infer.solving import Solution, State
from infer.values import ValueLimit

from ..ir.constants import Array
from .inputs.ordinary import PADDINGS, is_mask, make_ordinary
from .inputs.uses import Span, common_span, draw_within
from .thresholds import Thresholds

MAX_ELEMENTS = 2**23
"""The most that all inputs together may have."""

_DISTINCT = (2, 3, 5, 4, 7, 6)

_EFFORT = 200_000
"""z3's work on one question about sizes."""
_MAX_UNDECIDED = 12
"""Once z3 has left so many of them open, it is not asked again."""


class Fill(NamedTuple):
    """How inputs are filled. Floats are normal noise times `scale`, and integers lie in `range(low, high)`."""

    scale: float = 1.0
    sign: int = 0
    """If not 0, all floats have this sign."""
    low: int = 0
    high: int = 2
    floats: tuple[float, ...] = ()
    """If given, floats are drawn from these."""
    integers: tuple[int, ...] = ()
    """If given, integers are drawn from these."""
    only: int | None = None
    """The position of the one input that is filled so, while the others stay plain."""
    padding: str | None = None
    """If given, inputs get the values of ordinary use where their role is known, and masks are padded so."""

    @property
    def moderate(self) -> bool:
        """Whether its floats neither overflow nor underflow in a usual model."""
        return 0.1 <= self.scale <= 3 and all(item == 0 or 0.1 <= abs(item) <= 3 for item in self.floats)


PLAIN = Fill()
MODERATE = (PLAIN, Fill(scale=3, sign=-1, low=-4, high=5), Fill(sign=1, low=1, high=9))
_SPECIAL = (
    *[Fill(10.0**power, low=-(3**digits), high=3**digits) for power, digits in ((1, 2), (-2, 3), (3, 5), (-4, 7))],
    *[Fill(10.0**power, high=2**bits) for power, bits in ((6, 8), (-7, 16), (10, 31), (-12, 62))],
    Fill(floats=(-2, -1, 0, 1, 2), low=-2, high=3),
    Fill(floats=(-2.5, -1.5, -0.5, 0.5, 1.5, 2.5), low=-(2**62), high=2**62),
    Fill(floats=(0,), high=1),
)
"""Ever larger and smaller magnitudes, whole numbers that tie, halves that test rounding, and zeros."""


def around(number: float) -> tuple[Fill, Fill]:
    """The values next to a number, and noise of its magnitude."""
    floats = (number, -number, number / 2, number * 2, -number * 2, number * 1.01, number * 0.99)
    integers = tuple(int(middle) + step for middle in (number, -number) for step in (-1, 0, 1))
    return Fill(floats=floats, integers=integers), Fill(scale=abs(number))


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
    """A target gives a size for some of the symbols of the inputs, and `solve` moves it to sizes that are allowed."""

    def __init__(
        self,
        inputs: Mapping[str, State],
        thresholds: Thresholds | None = None,
        costs: Iterable[Dim] = (),
        values: Mapping[str, ValueFactoid] | None = None,
        index_limits: Mapping[str, Sequence[ValueLimit]] | None = None,
    ) -> None:
        """Every input has a type and a rank. `costs` are the amounts of work that a run takes.

        The elements and the range that `values` has for an input hold, whatever it is filled with. So do the strict
        ones among its `index_limits`; the others bind ordinary values alone.
        """
        self._inputs, self._undecided = inputs, 0
        self._values = {name: value for name, value in (values or {}).items() if name in inputs}
        self.thresholds = thresholds or Thresholds()
        self._index_limits = index_limits or {}
        self.float_inputs = [at for at, x in enumerate(inputs.values()) if numpy_type(x.dtype).kind in "fV"]
        """Their positions."""
        self._costs = Counter([*costs, *[product(state.dims or ()) for state in inputs.values()]])
        dims: list[Dim | Cond] = [dim for state in inputs.values() for dim in state.dims or ()]
        items = [item for value in self._values.values() for item in (value.fill, *(value.elements or ()))]
        items += [bound for value in self._values.values() for bound in value.between or ()]
        dims += [item for item in items if isinstance(item, Expr | Condition)]
        self.names = list(dict.fromkeys(name for dim in dims for name in sorted(symbols_of(dim))))

    def solve(self, conditions: Sequence[Cond], target: Mapping[str, int]) -> dict[str, int] | None:
        """Sizes that meet the conditions, each as near to its target as a short search finds, in their order."""
        conditions = list(conditions)
        answer = self._satisfy(conditions)
        if not answer.possible:
            return None
        aims = dict.fromkeys(self.names, 1) | dict(target)
        with suppress(KeyError, ZeroDivisionError):
            if all(holds(condition, aims) for condition in conditions):
                return {name: aims[name] for name in self.names} if self._fits(aims) else None
        for name in dict.fromkeys([*target, *self.names]):
            size, aim = symbol(name), target.get(name, 1)
            for low, high in ((aim, aim), (aim, 2 * aim + 40), (1, 600), (0, 2**17)):
                narrowed = [*conditions, size >= low, size <= high]
                if (nearer := self._satisfy(narrowed)).possible:
                    conditions, answer = narrowed, nearer
                    break
        sizes = {name: answer.sizes.get(name, 1) for name in self.names}
        return sizes if self._fits(sizes) else None

    def _satisfy(self, conditions: Sequence[Cond]) -> Satisfiability:
        answer = satisfy(conditions, _EFFORT if self._undecided < _MAX_UNDECIDED else 0)
        self._undecided += answer.possible is None
        return answer

    def _fits(self, sizes: Mapping[str, int]) -> bool:
        try:
            shapes = [self.shape(name, sizes) for name in self._inputs]
        except ZeroDivisionError:
            return False
        dims_fit = all(0 <= dim <= MAX_ELEMENTS for shape in shapes for dim in shape)
        return dims_fit and sum(map(prod, shapes)) <= MAX_ELEMENTS

    def shape(self, name: str, sizes: Mapping[str, int]) -> list[int]:
        return [evaluate(dim, sizes) for dim in self._inputs[name].dims or ()]

    def work(self, sizes: Mapping[str, int]) -> int:
        """What a run costs, but for the nodes whose sizes depend on data."""
        total = 0
        for cost, count in self._costs.items():
            with suppress(KeyError, ZeroDivisionError):
                total += abs(evaluate(cost, sizes)) * count
        return total

    def distinct(self, shift: int = 0) -> dict[str, int]:
        """Small sizes that differ, so that a model cannot confuse two axes unnoticed."""
        return {name: _DISTINCT[(at + shift) % len(_DISTINCT)] for at, name in enumerate(self.names)}

    def uniform(self, size: int) -> dict[str, int]:
        return dict.fromkeys(self.names, size)

    def distinct_but(self, names: Iterable[str], size: int, shift: int = 0) -> dict[str, int]:
        """The given names come first, so that they get their size even if the others must then give way."""
        chosen = dict.fromkeys(names, size)
        return chosen | {name: other for name, other in self.distinct(shift).items() if name not in chosen}

    def nonempty_targets(self) -> Iterator[dict[str, int]]:
        yield from (self.distinct(shift) for shift in (0, 2))
        yield from (self.uniform(size) for size in (1, 3, 8))
        yield from (self.distinct_but([name], 1) for name in self.names)
        limits = [abs(limit) for limit in self.thresholds.integers if 1 < abs(limit) <= MAX_ELEMENTS][:12]
        for size in dict.fromkeys([*[limit + 1 for limit in limits], 33, *limits, 130, 2050, 70_000]):
            yield from ({name: size} for name in self.names)
            if size <= 33:
                yield self.uniform(size)

    def empty_targets(self) -> Iterator[dict[str, int]]:
        """One size is 0, then two are, then all."""
        for count in (1, 2):
            yield from (self.distinct_but(names, 0) for names in combinations(self.names, count))
        yield self.uniform(0)

    def ordinary_fills(self) -> list[Fill]:
        """The first has some zeros in each mask, but masks no row fully. There are none if all inputs are noise."""
        ranks = {name: len(state.dims or ()) for name, state in self._inputs.items()}
        wholes = [name for at, name in enumerate(self._inputs) if at not in self.float_inputs]
        if any(map(is_mask, ranks, ranks.values())) or any(ranks[name] > 1 for name in wholes):
            return [Fill(padding=padding) for padding in PADDINGS]
        return [Fill(padding="")] if self._index_limits or any(v.between for v in self._values.values()) else []

    def fills(self, suggested: Iterable[float] = ()) -> Iterator[Fill]:
        """The `suggested` values, then special ones and those near the thresholds."""
        if values := tuple(suggested):
            yield Fill(floats=values, integers=tuple(map(int, values)))
        if len(self._inputs) < 8:
            for limit in self.thresholds.integers[:3]:
                yield from (Fill(integers=(limit,), only=at) for at in range(len(self._inputs)))
        yield from _SPECIAL
        for mark in self.thresholds.floats[:10]:
            yield from around(mark)

    def feeds(self, sizes: Mapping[str, int], fill: Fill, seed: int = 0) -> dict[str, Array]:
        random = np.random.default_rng(seed)
        feeds = {
            name: _filled(random, self.shape(name, sizes), state.dtype, fill if fill.only in (None, at) else PLAIN)
            for at, (name, state) in enumerate(self._inputs.items())
        }
        spans = self._spans(sizes, ordinary=fill.padding is not None)
        if fill.padding is not None:
            make_ordinary(feeds, spans, fill.padding, random)
        for name, span in spans.items():
            draw_within(feeds[name], span, random)
        for name, value in self._values.items():
            _put_in(feeds[name], value, sizes)
        return feeds

    def _spans(self, sizes: Mapping[str, int], ordinary: bool) -> dict[str, Span]:
        """Ordinary indices do not count from the end. What is stated comes first, should a limit leave none of it."""
        found = {}
        for name in self._inputs:
            limits, value = self._index_limits.get(name, ()), self._values.get(name, ValueFactoid())
            stated = [value.between] if value.between else []
            strict = [(limit.lowest, limit.high) for limit in limits if limit.strict]
            usual = [(limit.low, limit.high) for limit in limits if ordinary]
            choices = (common_span(bounds, sizes) for bounds in (stated + strict + usual, stated + strict, stated))
            if span := next(filter(None, choices), None):
                found[name] = span
        return found


def _put_in(array: Array, value: ValueFactoid, sizes: Mapping[str, int]) -> None:
    """An element that does not fit is left as it is, and the run is then ruled out."""
    entries: list[tuple[slice | int, Element]] = [(slice(None), value.fill), *enumerate(value.elements or ())]
    for place, item in entries:
        with suppress(IndexError, ValueError, ArithmeticError), np.errstate(all="ignore"):
            if isinstance(item, Expr | Condition):
                array.flat[place] = evaluate(item, sizes) if isinstance(item, Expr) else holds(item, sizes)
            elif item is not None:
                array.flat[place] = item


def _filled(random: np.random.Generator, shape: Sequence[int], element_type: int, fill: Fill) -> Array:
    dtype = numpy_type(element_type)
    if dtype.kind == "b":
        return np.asarray(random.integers(0, 2, shape), dtype)
    if dtype.kind in "iu":
        least, most = max(int(np.iinfo(dtype).min), -(2**62)), min(int(np.iinfo(dtype).max), 2**62)
        if dtype.kind == "i" and dtype.itemsize >= 4:
            # The least integer divided by -1 is a hardware fault, which costs the search a crash of the runtime.
            least += 1
        if fill.integers:
            return np.asarray(random.choice([min(max(item, least), most) for item in fill.integers], shape), dtype)
        return np.asarray(random.integers(max(fill.low, least), min(fill.high, most + 1), shape), dtype)
    noise = random.choice(fill.floats, shape) if fill.floats else random.standard_normal(shape) * fill.scale
    if fill.sign:
        noise = np.abs(noise) * fill.sign
    with np.errstate(over="ignore"):
        array = np.asarray(noise).astype(dtype)
    return np.asarray(np.where(np.isfinite(array), array, 1), dtype)
