"""Seeded inputs that look like those of ordinary use, and that meet the requirements and the statements."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from infer.constraints import satisfy
from infer.dims import Cond, eq, symbol, symbols_of
from infer.graph import MAX_ARRAY_RANK
from infer.solving import Solution, value_in

from ..ir.constants import Array
from ..ir.schemas import NUMPY_TYPES
from ..replay import Restrictions
from ..replay.differences import is_float
from ..replay.runtimes import Unavailable
from ..replay.samples import MODERATE, PLAIN, Fill, Sampler, costs
from ..replay.thresholds import thresholds
from .admitting import needed_inputs
from .interface import PairedInterface
from .reading import InputSet
from .uses import index_limits

_LENGTHS = (16, 24, 32)
_PADDINGS = ("", "right", "left")
_MAX_WORK = 2**27
"""A run that would cost more gets a batch of 1."""


class InputGenerator:
    """Raises Unavailable if the first model has an input for which nothing can be generated."""

    def __init__(self, solution: Solution, restrictions: Restrictions, interface: PairedInterface, seed: int) -> None:
        self._inputs = {name: solution.scope.tensors[name].current() for name in needed_inputs(solution)}
        for name, state in self._inputs.items():
            if state.dims is None or state.dtype not in NUMPY_TYPES or len(state.dims) > MAX_ARRAY_RANK:
                raise Unavailable(
                    f"input '{name}' is not a tensor of numbers with a known rank; state it with --input, "
                    "or give --inputs"
                )
        self._seed = seed
        self._stated = {name: value_in(solution.store, value) for name, value in restrictions.input_values().items()}
        marks = thresholds([solution.model, solution.model]) if restrictions.inner else None
        self._sampler = Sampler(self._inputs, marks, costs(solution), self._stated)
        self._limits = index_limits(solution)
        shapes = [state.dims for state in self._inputs.values() if state.dims and len(state.dims) > 1]
        self._batches = {name for dims in shapes for name in symbols_of(dims[0])}
        self._conditions = list(solution.store.conditions())
        self.notes: list[str] = []
        fixed = list(self._fixed_by_second(interface))
        if fixed and satisfy([*self._conditions, *fixed]).possible:
            self._conditions += fixed
            shown = ", ".join(dict.fromkeys(str(solution.names.condition(condition)) for condition in fixed))
            self.notes.append(f"the second model fixes sizes that the first leaves free: {shown}")

    def candidates(self, run: int) -> Iterator[InputSet]:
        """The likeliest first. The later ones are for a model that does not run on it, or that gives NaN."""
        seed = self._seed + run
        for sizes in self._sizes(run):
            feeds = self._sampler.feeds(sizes, PLAIN, seed)
            padding = _PADDINGS[run % len(_PADDINGS)] if any(_is_mask(*item) for item in self._free(feeds)) else ""
            for fill in (PLAIN, Fill(sign=1)):
                feeds = self._ordinary(
                    self._sampler.feeds(sizes, fill, seed), padding, np.random.default_rng([seed, 1])
                )
                yield InputSet(f"seed {seed}" + f", padded on the {padding}" * bool(padding), feeds)
            for fill in (*MODERATE, *[fill for fill in self._sampler.fills() if fill.moderate]):
                yield InputSet(f"seed {seed}, plain values", self._sampler.feeds(sizes, fill, seed))

    def _fixed_by_second(self, interface: PairedInterface) -> Iterator[Cond]:
        for name in filter(interface.declared.__contains__, self._inputs):
            for ours, theirs in zip(self._inputs[name].dims or (), interface.declared[name].shape.dim):
                if theirs.dim_value > 0 and not isinstance(ours, int):
                    yield eq(ours, theirs.dim_value)

    def _sizes(self, run: int) -> Iterator[dict[str, int]]:
        """A batch of 2, then one of 1, and then all sizes 1, for what inference does not know the model to require."""
        sampler, length = self._sampler, _LENGTHS[run % len(_LENGTHS)]
        ample = self._not_degenerate(length)
        pair, single = (
            sampler.solve(ample, {name: batch if name in self._batches else length for name in sampler.names})
            for batch in (2, 1)
        )
        if pair is not None and sampler.work(pair) > _MAX_WORK:
            pair = None
        choices = [pair, single, sampler.solve(self._conditions, sampler.uniform(1))]
        return (sizes for at, sizes in enumerate(choices) if sizes is not None and sizes not in choices[:at])

    def _not_degenerate(self, length: int) -> list[Cond]:
        """A model that wants 3,000 frames may also take 1, which is broadcast. The long input is the real one."""
        conditions = list(self._conditions)
        for name in [name for name in self._sampler.names if name not in self._batches]:
            floors = (symbol(name) >= least for least in (length, 8, 4, 2))
            conditions += islice((floor for floor in floors if satisfy([*conditions, floor]).possible), 1)
        return conditions

    def _free(self, feeds: Mapping[str, Array]) -> list[tuple[str, Array]]:
        return [(name, array) for name, array in feeds.items() if name not in self._stated and array.size]

    def _ordinary(self, feeds: dict[str, Array], padding: str, random: np.random.Generator) -> dict[str, Array]:
        """Noise stays only where neither its use nor its name says what an input is."""
        length = next((array.shape[1] for array in feeds.values() if array.ndim > 1), 1)
        for name, array in self._free(feeds):
            is_integer, words = array.dtype.kind in "iu", name.lower()
            end = int(np.iinfo(array.dtype).max) + 1 if is_integer else 0
            end = min(end, self._limits.get(name, end))
            if _is_mask(name, array):
                kept = _kept(array.shape, padding, random)
                # PyTorch's `key_padding_mask` is true where there is padding.
                array[...] = ~kept if "pad" in words else kept
            elif is_integer and "position" in words and array.ndim:
                array[...] = np.arange(array.shape[-1], dtype=np.uint64) % np.uint64(min(end, 2**63))
            elif is_integer and (name in self._limits or array.dtype.itemsize == 1):
                array[...] = random.integers(0, end, array.shape)
            elif is_integer and "len" in words:
                array[...] = min(length, end - 1)
            elif is_float(array) and array.ndim <= 1 and array.size == 1:
                # A lone number is a rate or a scale, and one near 0 may make the outputs huge.
                array[...] = random.uniform(0.8, 1.25)
        return feeds


def _is_mask(name: str, array: Array) -> bool:
    return "mask" in name.lower() and array.ndim > 0


def _kept(shape: tuple[int, ...], padding: str, random: np.random.Generator) -> Array:
    """Each sample keeps from half of its last axis to all but one element of it, and at least one."""
    size = shape[-1]
    if not padding or size == 1:
        return np.ones(shape, bool)
    samples = [shape[0] if axis == 0 and len(shape) > 1 else 1 for axis in range(len(shape))]
    kept = np.arange(size) < random.integers((size + 1) // 2, size, samples)
    return np.broadcast_to(kept if padding == "right" else kept[..., ::-1], shape)
