"""Seeded inputs that look like those of ordinary use, and that meet the requirements and the statements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from infer.constraints import satisfy
from infer.dims import Cond, eq, symbol, symbols_of
from infer.graph import MAX_ARRAY_RANK
from infer.solving import InputSet, Solution, value_in
from infer.values import conditions_to_run

from ..ir.schemas import NUMPY_TYPES
from ..replay import Restrictions
from ..replay.inputs.ordinary import is_mask
from ..replay.inputs.uses import index_limits
from ..replay.runtimes import Unavailable
from ..replay.samples import MODERATE, Fill, Sampler, costs
from ..replay.thresholds import thresholds
from .admitting import needed_inputs
from .interface import PairedInterface

_LENGTHS = (16, 24, 32)
_PADDINGS = ("", "right", "left")
_MAX_WORK = 2**27
"""A run that would cost more gets a batch of 1."""


class InputGenerator:
    """Raises Unavailable if the first model has an input for which nothing can be generated.

    The runs take the `lengths` in turn, for each free size that is not a batch.
    """

    def __init__(
        self,
        solution: Solution,
        restrictions: Restrictions,
        interface: PairedInterface,
        seed: int,
        lengths: Sequence[int] = _LENGTHS,
        batch: int = 2,
    ) -> None:
        self._inputs = {name: solution.scope.tensors[name].current() for name in needed_inputs(solution)}
        for name, state in self._inputs.items():
            if state.dims is None or state.dtype not in NUMPY_TYPES or len(state.dims) > MAX_ARRAY_RANK:
                raise Unavailable(
                    f"input '{name}' is not a tensor of numbers with a known rank; state it with --input, "
                    "or give --inputs"
                )
        self._seed, self._lengths, self._batch = seed, lengths, batch
        self._stated = {name: value_in(solution.store, value) for name, value in restrictions.input_values().items()}
        marks = thresholds([solution.model, solution.model]) if restrictions.inner else None
        self._sampler = Sampler(self._inputs, marks, costs(solution), self._stated, index_limits(solution))
        given = {name for name, value in self._stated.items() if value.elements is not None or value.fill is not None}
        free = {name: state for name, state in self._inputs.items() if name not in given}
        self._has_mask = any(is_mask(name, len(state.dims or ())) for name, state in free.items())
        shapes = [state.dims for state in self._inputs.values() if state.dims and len(state.dims) > 1]
        self._batches = {name for dims in shapes for name in symbols_of(dims[0])}
        self._conditions = conditions_to_run(solution)
        self.notes: list[str] = []
        fixed = list(self._fixed_by_second(interface))
        if fixed and satisfy([*self._conditions, *fixed]).possible:
            self._conditions += fixed
            shown = ", ".join(dict.fromkeys(str(solution.names.condition(condition)) for condition in fixed))
            self.notes.append(f"the second model fixes sizes that the first leaves free: {shown}")

    def candidates(self, run: int) -> Iterator[InputSet]:
        """The likeliest first. The later ones are for a model that does not run on it, or that gives NaN."""
        seed, padding = self._seed + run, _PADDINGS[run % len(_PADDINGS)]
        for sizes in self._sizes(run):
            for fill in (Fill(padding=padding), Fill(sign=1, padding=padding)):
                feeds = self._sampler.feeds(sizes, fill, seed)
                yield InputSet(f"seed {seed}" + f", padded on the {padding}" * bool(padding and self._has_mask), feeds)
            for fill in (*MODERATE, *[fill for fill in self._sampler.fills() if fill.moderate]):
                yield InputSet(f"seed {seed}, plain values", self._sampler.feeds(sizes, fill, seed))

    def _fixed_by_second(self, interface: PairedInterface) -> Iterator[Cond]:
        for name in filter(interface.declared.__contains__, self._inputs):
            for ours, theirs in zip(self._inputs[name].dims or (), interface.declared[name].shape.dim):
                if theirs.dim_value > 0 and not isinstance(ours, int):
                    yield eq(ours, theirs.dim_value)

    def _sizes(self, run: int) -> Iterator[dict[str, int]]:
        """The usual batch, one of 1, and then all sizes 1, for what inference does not know the model to require."""
        sampler, length = self._sampler, self._lengths[run % len(self._lengths)]
        ample = self._not_degenerate(length)
        usual, single = (
            sampler.solve(ample, {name: batch if name in self._batches else length for name in sampler.names})
            for batch in (self._batch, 1)
        )
        if usual is not None and sampler.work(usual) > _MAX_WORK:
            usual = None
        choices = [usual, single, sampler.solve(self._conditions, sampler.uniform(1))]
        return (sizes for at, sizes in enumerate(choices) if sizes is not None and sizes not in choices[:at])

    def _not_degenerate(self, length: int) -> list[Cond]:
        """A model that wants 3,000 frames may also take 1, which is broadcast. The long input is the real one."""
        conditions = list(self._conditions)
        for name in [name for name in self._sampler.names if name not in self._batches]:
            floors = (symbol(name) >= least for least in (length, 8, 4, 2))
            conditions += islice((floor for floor in floors if satisfy([*conditions, floor]).possible), 1)
        return conditions
