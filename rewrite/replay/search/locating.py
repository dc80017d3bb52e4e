"""Following a difference in an output back to the tensor at which it begins."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from infer.constraints import OutOfTime

from ...ir.constants import Array
from ..counterexample import Counterexample, Difference, Maker
from ..differences import first_difference, pieces_of
from ..fingerprints import MASK_MAGNITUDE, Fingerprint, Marks, fingerprint
from ..noise import NOISE
from ..pairs import ProgramPair
from ..programs import Program
from ..runtimes import Failure, Feeds, Unavailable

_MAX_FETCHED = 2**24
"""The elements of the tensors that both models name, up to which each is compared in full."""
_EARLIEST = 3
"""Only so many tensors of a kind are paired. A difference may fade, so that later ones would be nearer."""


class TensorSummary(NamedTuple):
    sample: Fingerprint
    sums: tuple[float, float, float]
    """Of the elements, their magnitudes and their distances from the mean. They miss none, whatever the layout."""


def summary_of(value: Any) -> TensorSummary | None:
    if (sample := fingerprint(value)) is None:
        return None
    total, size = np.sum([(piece.sum(), np.abs(piece).sum()) for piece in _without_masks(value)], axis=0)
    # The first two are the same for all results of a Softmax.
    spread = sum(np.abs(piece - total / max(value.size, 1)).sum() for piece in _without_masks(value))
    return TensorSummary(sample, (float(total), float(size), float(spread)))


def _without_masks(array: Array) -> Iterator[Array]:
    return (piece[np.abs(piece) < MASK_MAGNITUDE] for piece in pieces_of(array))


def located(pair: ProgramPair, found: Counterexample, larger: Feeds) -> Counterexample:
    """With the first tensor that differs, which is the output itself if no earlier one is found.

    It is looked for on the `larger` inputs that the counterexample was shrunk from, as at sizes of 1 many tensors look
    alike by chance.
    """
    if (output := found.output) is None:
        return found
    first = None
    name = max((name for name in pair.before.outputs if output.tensor.startswith(name)), key=len)
    with suppress(Failure, Unavailable, OutOfTime):
        first = _Locator(pair, larger).earliest(name)
        if any(larger[key] is not array for key, array in found.inputs.items()):
            first = _again(pair, first, found.inputs) or _Locator(pair, found.inputs).earliest(name)
    output = replace(output, makers=(_maker(pair.before, name), _maker(pair.after, name)))
    return replace(found, output=output, first=output if first is None or first.tensor == output.tensor else first)


def _again(pair: ProgramPair, first: Difference | None, feeds: Feeds) -> Difference | None:
    """How the same two tensors differ on other inputs."""
    old, new = first.makers if first else (None, None)
    if first is None or old is None or new is None:
        return None
    before, after = (p.runner_of([x.tensor])(feeds)[x.tensor] for p, x in ((pair.before, old), (pair.after, new)))
    found = first_difference(new.tensor, before, after, NOISE)
    return found and replace(found, makers=first.makers)


def _maker(program: Program, name: str) -> Maker | None:
    return next((Maker(name, node.name, node.op_type) for node in program.nodes if name in node.outputs), None)


class _Locator:
    """`old` tensors are the first model's and `new` ones the second's."""

    def __init__(self, pair: ProgramPair, feeds: Feeds) -> None:
        self._pair, self._feeds = pair, feeds
        self._old, self._new = (_summaries(program, feeds) for program in (pair.before, pair.after))
        self._namesakes = _namesakes(pair, self._old, self._new)
        self._marks = Marks()
        self._values: list[dict[str, Any]] = [{}, {}]
        if sum(prod(self._old[name].sample.shape) for name in self._namesakes & self._old.keys()) <= _MAX_FETCHED:
            self._values = [self._fetched(program, sorted(self._namesakes)) for program in (pair.before, pair.after)]

    def _fetched(self, program: Program, names: list[str]) -> dict[str, Any]:
        return program.runner_of(names)(self._feeds)

    def earliest(self, output: str) -> Difference | None:
        """Of the tensors between the last that agree and the output, the first that has a partner."""
        agreeing = self._agreeing()
        old, new = map(_astray, (self._pair.before, self._pair.after), [output] * 2, agreeing, [self._feeds] * 2)
        partners = self._partners(old, new)
        for name in new:
            if (partner := name if name in self._namesakes else partners.get(name)) is None:
                continue
            before = (self._values[0] if partner == name else {}) or self._fetched(self._pair.before, [partner])
            after = (self._values[1] if partner == name else {}) or self._fetched(self._pair.after, [name])
            if found := first_difference(name, before[partner], after[name], NOISE):
                return replace(found, makers=(_maker(self._pair.before, partner), _maker(self._pair.after, name)))
        return None

    def _agreeing(self) -> tuple[dict[str, Hashable], dict[str, Hashable]]:
        """For each model, its tensors that the other has too, each with a key that the two share."""
        old: dict[str, Hashable] = {name: name for name in self._feeds}
        new = dict(old)
        by_size: dict[Hashable, list[str]] = defaultdict(list)
        for name, summary in self._old.items():
            by_size[summary.sample.dtype, prod(summary.sample.shape)].append(name)
        for name in self._namesakes:
            if self._namesakes_agree(name):
                old[name] = new[name] = name
        for name, summary in self._new.items():
            if name not in self._namesakes:
                others = by_size[summary.sample.dtype, prod(summary.sample.shape)]
                alike = [other for other in others if _have_equal_sums(self._old[other], summary)]
                for other in alike:
                    new[name] = old.setdefault(other, old.get(alike[0], alike[0]))
        return old, new

    def _namesakes_agree(self, name: str) -> bool:
        if self._values[0]:
            return first_difference(name, self._values[0][name], self._values[1][name], NOISE) is None
        old, new = self._old.get(name), self._new.get(name)
        if old is None or new is None:
            return False
        return self._marks.of(old.sample) == self._marks.of(new.sample) and _have_equal_sums(old, new)

    def _partners(
        self, old: Mapping[str, frozenset[Hashable]], new: Mapping[str, frozenset[Hashable]]
    ) -> dict[str, str]:
        """Two tensors of one shape, made from the same agreeing ones, are partners if neither has a nearer one."""
        groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, (sources, summaries) in enumerate(((old, self._old), (new, self._new))):
            for name in sources:
                if name in summaries and sources[name]:
                    sample = summaries[name].sample
                    groups[sample.dtype, sample.shape, sources[name]][side].append(name)
        partners = {}
        for all_olds, all_news in groups.values():
            olds, news = all_olds[:_EARLIEST], all_news[:_EARLIEST]
            if olds and news:
                table = np.array([self._old[name].sample.sample for name in olds])
                distances = np.array([_distances(self._new[name].sample.sample, table) for name in news])
                for name, row in zip(news, distances):
                    if row.min() <= distances[:, row.argmin()].min():
                        partners[name] = olds[row.argmin()]
        return partners


def _summaries(program: Program, feeds: Feeds) -> dict[str, TensorSummary]:
    return {name: found for name, found in program.summaries(feeds, summary_of).items() if found}


def _namesakes(pair: ProgramPair, first: Mapping[str, TensorSummary], second: Mapping[str, TensorSummary]) -> set[str]:
    """Two exporters may both count their tensors up. A shared name then says nothing, as operators and shapes tell.

    A fusion changes the operators too, but keeps the shapes.
    """
    old, new = ({name: n.op_type for n in p.nodes for name in n.outputs if name} for p in (pair.before, pair.after))
    shared = old.keys() & new.keys()
    inner = shared - set(pair.before.outputs)
    other_operators = sum(old[name] != new[name] for name in inner)
    is_fused = all(
        first[name].sample.shape == second[name].sample.shape for name in inner & first.keys() & second.keys()
    )
    is_fused &= len(new) < len(old) / 2 or len(old) < len(new) / 2
    return shared - inner if len(inner) > 4 and 2 * other_operators > len(inner) and not is_fused else shared


def _have_equal_sums(first: TensorSummary, second: TensorSummary) -> bool:
    share = NOISE.usual if first.sample.dtype.itemsize > 2 else 1e-3
    bound = share * first.sums[1]
    return all(abs(a - b) <= bound for a, b in zip(first.sums, second.sums))


def _astray(
    program: Program, output: str, agreeing: Mapping[str, Hashable], fed: Collection[str]
) -> dict[str, frozenset[Hashable]]:
    """In order, the tensors that reach the output through no agreeing one, each with those that it comes from."""
    suspects = {output}
    for node in reversed(program.nodes):
        if not suspects.isdisjoint(node.outputs):
            suspects.update(name for name in (*node.inputs, *node.captures) if name and name not in agreeing)
    sources: dict[str, frozenset[Hashable]] = {name: frozenset([name]) for name in fed}
    astray = {}
    for node in program.nodes:
        own = frozenset[Hashable]().union(*[sources.get(name, ()) for name in (*node.inputs, *node.captures)])
        # What is computed from sizes and weights alone is arranged otherwise by each exporter.
        own = frozenset() if node.op_type in ("Shape", "Size") else own
        for name in filter(None, node.outputs):
            sources[name] = frozenset([agreeing[name]]) if name in agreeing and own else own
            if name in suspects:
                astray[name] = own
    return astray


def _distances(sample: Array, table: Array) -> Array:
    """From a sample to each row, over the larger of their norms."""
    sample, table = (np.clip(x, -MASK_MAGNITUDE, MASK_MAGNITUDE) for x in (sample, table))
    norms = np.maximum(np.linalg.norm(table, axis=1), np.linalg.norm(sample))
    return np.asarray(np.linalg.norm(table - sample, axis=1) / np.maximum(norms, 1e-300))
