"""The cost of a whole model, as people see it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from ..dims import Dim, maximum, symbol, symbols_of
from ..errors import UsageError
from ..solver import Site
from ..solving import Solution
from .arithmetic import Tally, tally_macs
from .caveats import Accuracy, Caveats
from .groups import WHOLE, CostGroup
from .growth import leading_terms, typical_value
from .limits import at_its_most
from .memory import Levels, MemoryWalk, highest
from .weights import StoredWeights, stored_weights


@dataclass(frozen=True)
class CostShare:
    """The part of the cost that falls to one operator or one module."""

    name: str
    macs: Dim
    weight_bytes: int
    parameters: int


@dataclass(frozen=True)
class MemoryPeak:
    """A term of the peak. Where it is the greatest, so many bytes are alive at this node."""

    bytes: Dim
    node: str
    op_type: str


@dataclass(frozen=True)
class CostNote:
    """Why a node makes a figure, `macs` or `peak_bytes`, inexact. For an input, `op_type` is empty."""

    figure: str
    node: str
    op_type: str
    reason: str


@dataclass(frozen=True)
class Cost:
    """Each figure is a number, or a formula that holds at all the sizes at which facts do."""

    macs: Dim
    peak_bytes: Dim
    weight_bytes: int
    parameters: int
    accuracy: dict[str, Accuracy]
    """How the true `macs` and `peak_bytes` stand to their formulas."""
    peaks: list[MemoryPeak]
    """The terms of `peak_bytes`. Like the shares, they come dearest first."""
    by_operator: list[CostShare]
    by_module: list[CostShare]
    uncounted: list[CostNote]
    """What a figure leaves out."""
    bounded: list[CostNote]
    """What a figure counts at its most."""
    data_dependent: list[str]
    """The names in the formulas that stand for sizes which depend on the values of the inputs."""

    def __repr__(self) -> str:
        figures = {"macs": self.macs, "peak_bytes": self.peak_bytes}
        words = {name: "" if accuracy == "exact" else f" ({accuracy})" for name, accuracy in self.accuracy.items()}
        shown = [f"{name} {leading_terms(dim)}{words[name]}" for name, dim in figures.items()]
        return f"<Cost: {', '.join(shown)}, weight_bytes {self.weight_bytes}>"


class Ledger:
    """A model's cost over the solver's symbols. Each figure is worked out when it is first asked for."""

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self.caveats = {"macs": Caveats(), "peak_bytes": Caveats()}

    @cached_property
    def macs(self) -> Tally:
        tally = tally_macs(self._solution.scope, self.caveats["macs"])
        return {group: self._final(macs, "macs") for group, macs in tally.items()}

    @cached_property
    def levels(self) -> Levels:
        solution = self._solution
        walk = MemoryWalk(solution.model.functions, self.caveats["peak_bytes"])
        levels = walk.levels(solution.scope, solution.inputs, [value.name for value in solution.model.graph.output])
        final = {self._final(size, "peak_bytes"): site for size, site in reversed(levels.items())}
        return levels if final.keys() == levels.keys() else highest(final, solution.store)

    def _final(self, dim: Dim, figure: str) -> Dim:
        """A figure that is a bound anyway is more use without the sizes that depend on data."""
        store = self._solution.store
        return store.simplify(at_its_most(dim, store.symbols) if self.caveats[figure].bounded else dim)

    @cached_property
    def weights(self) -> StoredWeights:
        return stored_weights(self._solution.model)


def cost_of(solution: Solution, depth: int | None = None) -> Cost:
    """`depth` is how many parts of a module's path tell it from the others."""
    if depth is not None and depth < 1:
        raise UsageError(f"the depth of modules is at least 1, not {depth}")
    ledger, store = Ledger(solution), solution.store

    def shown(dim: Dim) -> Dim:
        return solution.names.dim(dim, store)

    macs, peaks = ledger.macs.get(WHOLE, 0), ledger.levels
    depth = depth or _telling_depth(ledger.macs if macs != 0 else ledger.weights.bytes)
    groups = dict.fromkeys([*ledger.macs, *ledger.weights.bytes])
    operators = [group for group in groups if group.kind == "operator"]
    names = sorted(symbols_of(macs).union(*map(symbols_of, peaks)), key=store.symbols.precedence)
    named_peaks = [MemoryPeak(shown(size), *_named(site or "")) for size, site in peaks.items()]
    return Cost(
        macs=shown(macs),
        peak_bytes=maximum(*[peak.bytes for peak in named_peaks]),
        weight_bytes=ledger.weights.bytes[WHOLE],
        parameters=ledger.weights.parameters[WHOLE],
        accuracy={figure: caveats.accuracy for figure, caveats in ledger.caveats.items()},
        peaks=sorted(named_peaks, key=lambda peak: -typical_value(peak.bytes)),
        by_operator=_shares(ledger, operators, shown),
        by_module=_shares(ledger, _modules(groups, depth), shown),
        uncounted=_notes({figure: caveats.left_out for figure, caveats in ledger.caveats.items()}),
        bounded=_notes({figure: caveats.bounded for figure, caveats in ledger.caveats.items()}),
        data_dependent=[solution.names.name(name) for name in names if not store.symbols.of_inputs(symbol(name))],
    )


def _modules(groups: Iterable[CostGroup], depth: int) -> list[CostGroup]:
    """Each node is in one of these."""
    return [
        group
        for group in groups
        if (group.kind == "within" and len(group.path) == depth)
        or (group.kind == "directly in" and len(group.path) < depth)
    ]


def _telling_depth(amounts: Mapping[CostGroup, Dim]) -> int:
    """The least at which no module that has parts holds more than half of the whole."""
    half = typical_value(amounts.get(WHOLE, 0)) / 2
    inner = [group.path[:-1] for group in amounts if group.kind == "within" and group.path]
    large = [path for path in set(inner) if typical_value(amounts[CostGroup("within", path)]) > half]
    return max(map(len, large), default=0) + 1


def _shares(ledger: Ledger, groups: Iterable[CostGroup], shown: Callable[[Dim], Dim]) -> list[CostShare]:
    weights = ledger.weights
    shares = [
        CostShare(
            "/".join(group.path), shown(ledger.macs.get(group, 0)), weights.bytes[group], weights.parameters[group]
        )
        for group in groups
    ]
    return sorted(shares, key=lambda share: (-typical_value(share.macs), -share.weight_bytes))


def _named(subject: Site | str) -> tuple[str, str]:
    return (subject, "") if isinstance(subject, str) else (subject.name, subject.op_type)


def _notes(by_figure: Mapping[str, Mapping[Site | str, str]]) -> list[CostNote]:
    return [
        CostNote(figure, *_named(subject), reason)
        for figure, reasons in by_figure.items()
        for subject, reason in reasons.items()
    ]
