"""Sizes that are declared free, but at other values of which the model fails."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from ..constraints import Assumed, Constraint, related, satisfy
from ..constraints.cores import unsatisfiable_core
from ..dims import Cond, Dim, all_of, eq, evaluate, maximum, substitute, symbol, symbols_of
from ..explain.constants import StoredSize
from ..explain.why import constants_behind
from ..queries.optimum import Undecided, greatest, least
from ..solver import Site
from ..solving import Solution, requirements
from .findings import Diagnosis, blame
from .remedies import Remedies
from .sizes import assigned, at_least, conjunction, declared_sizes, in_words

_LARGE = 2**20
"""A size that can reach this is not frozen."""

_LAYER = re.compile("Conv|MatMul|Gemm|LSTM|GRU|RNN|Normalization|Attention")
_CHANNELS = re.compile(r"c|.*(channels?|features?)", re.IGNORECASE)
_MOST_TRIED = 64


class FrozenSizes:
    """A size is frozen if it has a greatest value, and no size about half as large runs, even with others smaller.

    That tells a size which an equation pins, or a broadcast holds to a number or 1, from one that a table limits.
    """

    def __init__(
        self, solution: Solution, required: Sequence[Constraint], batch: Collection[str], remedies: Remedies
    ) -> None:
        self._solution, self._batch, self._remedies = solution, batch, remedies
        self._sizes = {name: solution.store.simplify(symbol(name)) for name in declared_sizes(solution)}
        self._valid = at_least(solution, 1, solution.store.conditions())
        self._required = required
        store = solution.store
        self._entries = [entry for entry in store.log if not entry.derived and store.symbols.of_inputs(entry.condition)]
        self._filled = [symbol(name) >= 1 for name in self._sizes if name not in store.symbols.may_be_empty]
        self.values: dict[str, int] = {}
        """The symbols that `findings` has reported so far, each with a value at which the model runs."""

    def findings(self, excused: Collection[str]) -> Iterator[Diagnosis]:
        """One for each node that freezes sizes. The user has said that the `excused` ones need not be free."""
        groups: dict[Constraint, dict[str, int]] = {}
        for name in [name for name in self._sizes if name not in excused and self._may_be_bounded(name)]:
            try:
                high = self._frozen_below(self._sizes[name])
            except Undecided:
                shown = self._solution.names.name(name)
                yield Diagnosis("undecided", shown, f"the solver could not tell whether {shown} is frozen")
                continue
            if high is not None and (entry := self._blamed(name, high)):
                groups.setdefault(entry, {})[name] = high
        for entry, highs in groups.items():
            yield self._finding(entry, highs)

    def _may_be_bounded(self, name: str) -> bool:
        """By the model, that is, and not by an assumption that sizes are small enough for its arithmetic."""
        needs = [entry.condition for entry in self._entries if entry.assumed not in (Assumed.INT32, Assumed.FLOAT)]
        return not satisfy([*needs, *self._filled, symbol(name) >= _LARGE], effort=0).possible

    def _frozen_below(self, size: Dim) -> int | None:
        """The greatest value of a frozen size."""
        if isinstance(size, int):
            return size
        bearing: list[Cond] = [*related(self._valid, size.symbols)]
        if satisfy([*bearing, size >= _LARGE]).possible:
            return None
        high = greatest(size, bearing) or 0
        at_most = [*bearing, eq(size, high)]
        caps = []
        for other in sorted({name for part in bearing for name in symbols_of(part)} - size.symbols):
            value = least(symbol(other), at_most) or 0
            at_most.append(eq(symbol(other), value))
            caps.append(symbol(other) <= value)
        halved = satisfy([*bearing, *caps, size >= max(2, high // 4), size <= (high + 1) // 2]).possible
        if halved is None:
            raise Undecided
        return None if halved else high

    def _blamed(self, name: str, high: int) -> Constraint | None:
        """The last requirement that it takes to rule out larger values. None if a statement has a part in that."""
        core = unsatisfiable_core(self._entries, all_of(symbol(name) > high, *self._filled))
        if core is None:
            core = [entry for entry in self._entries if name in symbols_of(entry.condition)]
        core = [entry for entry in core if not entry.assumed]
        of_nodes = {str(statement) for statement in self._solution.statements if statement.kind == "require"}
        if any(isinstance(entry.source, str) and entry.source not in of_nodes for entry in core):
            return None
        return core[-1] if core else None

    def _refused_by(self, entry: Constraint, name: str, high: int) -> int:
        """The least value past `high` that gets as far as the entry's node."""
        earlier = [other.condition for other in self._entries[: self._entries.index(entry)]]
        with suppress(Undecided):
            return least(symbol(name), [*earlier, *self._filled, symbol(name) > high]) or high + 1
        return high + 1

    def _finding(self, entry: Constraint, highs: Mapping[str, int]) -> Diagnosis:
        solution = self._solution
        shown = {name: solution.names.name(name) for name in highs}
        first = next((name for name in highs if name in self._batch), next(iter(highs)))
        values, size = self._likely_values(highs), self._sizes[first]
        self.values |= values
        constant = guiltiest(constants_behind(solution, entry), values)
        blamed = blame(entry.source if isinstance(entry.source, Site) else None, constant)
        needs = [other.condition for other in self._required if not symbols_of(other.condition).isdisjoint(highs)]
        needed = conjunction(map(solution.names.condition, needs or [requirements.readable(entry.condition)]))
        is_feature = len(highs) == 1 and first not in self._batch
        is_layer = isinstance(size, int) and constant and _is_width(constant, size)
        if is_feature and (is_layer or (constant and not constant.by_elements and _CHANNELS.fullmatch(shown[first]))):
            message = f"{shown[first]} is the width of a layer: {entry.source} needs {needed}"
            return Diagnosis("layer-width", shown[first], message, **blamed)
        subject = f"{in_words(shown.values())} {'is' if len(highs) == 1 else 'are'} declared free but frozen"
        is_exact = len(highs) == 1 and not satisfy([*self._valid, eq(size, highs[first] - 1), size >= 2]).possible
        at = f" at {highs[first]}" if is_exact else ""
        sizes = {shown[first]: self._refused_by(entry, first, highs[first])}
        message = f"{subject}{at}{by_constant(constant)}; the model needs {needed}, and {entry.source} refuses "
        message += assigned(sizes)
        if first not in self._batch and (constant is None or _is_learned(constant)):
            remedy = self._remedies.declare({shown[name]: value for name, value in values.items()})
        else:
            remedy = self._remedies.free(highs)
        return Diagnosis("frozen-size", shown[first], message, **blamed, sizes=sizes, remedy=remedy)

    def _likely_values(self, highs: Mapping[str, int]) -> dict[str, int]:
        """Values that run and that a model may have been exported with: a batch of 1, a square image, round numbers."""
        kept, values = list(self._valid), {}
        if len(highs) == 1:
            kept += [self._sizes[name] > high // 2 for name, high in highs.items() if high]
        else:
            for single in [eq(self._sizes[name], 1) for name in highs if name in self._batch]:
                kept += [single] if satisfy([*kept, single]).possible else []
            longest = maximum(*[self._sizes[name] for name in highs])
            with suppress(Undecided):
                kept.append(longest <= (least(longest, kept) or 0))
        for name in highs:
            size = self._sizes[name]
            some = evaluate(size, dict.fromkeys(symbols_of(size), 0) | satisfy(kept).sizes)
            near = sorted(range(max(some - _MOST_TRIED, 1), some + _MOST_TRIED), key=lambda value: -(value & -value))
            values[name] = next((v for v in near if satisfy([*kept, eq(size, v)], effort=0).possible), some)
            kept.append(eq(size, values[name]))
        return values


def guiltiest(constants: Sequence[StoredSize], values: Mapping[str, int]) -> StoredSize | None:
    """The first list that holds a number which stands for a free dim at these values of the sizes.

    Failing that it is the last such weight, or the last constant on the way to the refusing node.
    """

    def stands_for_a_dim(constant: StoredSize) -> bool:
        dims = [dim for tensor in constant.reader.inputs for dim in tensor.current().dims or () if symbols_of(dim)]
        return not {*values.values(), *[substitute(dim, values) for dim in dims]}.isdisjoint(constant.numbers)

    holding = list(filter(stands_for_a_dim, constants))
    lists = [constant for constant in holding if constant.by_elements]
    return next(iter(lists or reversed(holding or constants)), None)


def by_constant(constant: StoredSize | None) -> str:
    if constant is None:
        return ""
    return f" by the constant '{constant.tensor.name}' ({constant.content}), which {constant.reader} reads"


def _is_width(constant: StoredSize, value: int) -> bool:
    """Exporters often name the axis of the channels, though nobody expects it to vary."""
    op_type = constant.reader.op_type
    return (
        not constant.by_elements and bool(_LAYER.search(op_type)) and (value in constant.numbers or "Conv" in op_type)
    )


def _is_learned(constant: StoredSize) -> bool:
    """Nothing can tell what such a constant would be at another size."""
    state = constant.tensor.current()
    is_filled = len(set(state.elements)) == 1 if state.elements else bool(state.sketch and state.sketch.uniform)
    return not constant.by_elements and not is_filled
