"""Which of a node's subgraphs run, and how often."""

from __future__ import annotations

from itertools import pairwise
from math import factorial
from typing import NamedTuple

from ..constraints.symbols import Role
from ..dims import Cond, Condition, Dim, all_of, maximum, negate, product, select, substitute, symbol, symbols_of
from ..dims.expr import terms_of
from ..facts import SequenceFact
from ..kit import fill_value
from ..ops.control.bodies import Body
from ..ops.control.functions import BODY
from ..solver import Scope, Site, tensor_of
from .caveats import Caveats, Uncountable, settled

_MOST_LISTED = 256
"""So many iterations may be gone through one by one."""


class Alternative(NamedTuple):
    """A branch, and the sizes at which it may run."""

    scope: Scope
    when: Cond


def called(site: Site) -> Scope | None:
    """The body of the function that a node calls."""
    return site.bodies.get(BODY) if site.bodies else None


def is_branching(site: Site) -> bool:
    return site.op_type == "If" and not site.node.domain


def is_repeating(site: Site) -> bool:
    return site.op_type in ("Loop", "Scan", "SequenceMap") and not site.node.domain


def alternatives(site: Site, caveats: Caveats) -> list[Alternative]:
    """The branches of an If that a successful run can take."""
    bodies = site.bodies or {}
    possible = [scope for scope in bodies.values() if scope.engine is site.engine] or list(bodies.values())
    if not possible:
        raise Uncountable("its branches could not be inferred")
    if len(possible) == 1:
        return [Alternative(possible[0], True)]
    test = fill_value(site.input(0))
    if isinstance(test, bool | Condition) and site.engine.store.symbols.of_inputs(test):
        return [Alternative(bodies["then_branch"], test), Alternative(bodies["else_branch"], negate(test))]
    caveats.bounded[site] = "the data selects its branch, and the dearer one is counted"
    return [Alternative(scope, True) for scope in possible]


class Iterations:
    """The runs of the body of a Loop, a Scan or a SequenceMap."""

    def __init__(self, site: Site, caveats: Caveats) -> None:
        scope = (site.bodies or {}).get("body")
        if scope is None or not isinstance(scope.engine, Body):
            raise Uncountable("its body could not be inferred")
        self.site, self.scope, self._body, self._caveats = site, scope, scope.engine, caveats
        self._counter = min(symbols_of(self._body.counter or 0), default="")

    @property
    def trips(self) -> Dim:
        site = self.site
        if site.op_type == "Loop":
            return settled(self._trips_of_loop(), site.scope)
        if site.op_type == "SequenceMap":
            sequence = site.input(0).container
            if not isinstance(sequence, SequenceFact) or sequence.length is None:
                raise Uncountable("the length of its sequence is unknown")
            return settled(sequence.length, site.scope)
        scanned = site.input(len(site.operands) - site.attr("num_scan_inputs"))
        if site.opset >= 9:
            return settled(scanned.dim((site.attr("scan_input_axes", None) or [0])[0]), site.scope)
        if site.optional(0):
            self._caveats.bounded[site] = "its sequences may be shorter than the tensor that holds them"
        return settled(product(scanned.dims[:2]), site.scope)

    def _trips_of_loop(self) -> Dim:
        """The body knows its bound for the case that it runs, and the rule makes up a symbol if it may stop sooner."""
        site, bound, store = self.site, self._body.bound, self.site.engine.store
        given = [fill_value(tensor) if (tensor := site.optional(index)) else True for index in (0, 1)]
        limit, starts = [True if value is None else value for value in given]
        may_run = store.view.condition(all_of(limit is True or limit >= 1, starts))
        if may_run is False:
            return 0
        for name, origin in reversed(store.symbols.origins.items()):
            tensor = tensor_of(origin)
            if origin.role is Role.DATA and tensor and tensor.producer is site and tensor not in site.results:
                trips = store.simplify(symbol(name))
                if store.symbols.of_inputs(trips) or store.simplify(bound) == trips:
                    return trips
                self._caveats.bounded[site] = "the data may end it early, and all the iterations it may run are counted"
                break
        if self._body.is_out_of_visits:
            self._caveats.bounded[site] = "it is nested too deeply for its last iteration to be found"
        return select(may_run, bound, 0) if not self._is_zero_unless(may_run, bound) else bound

    def _is_zero_unless(self, may_run: Cond, bound: Dim) -> bool:
        store = self.site.engine.store
        return may_run is True or (store.decide(bound >= 0) is True and store.view.condition(bound >= 1) is may_run)

    def total(self, each: Dim) -> Dim:
        """The sum of a dim of the body over all iterations."""
        if each == 0 or (trips := self.trips) == 0:
            return 0
        self._check_known_outside(each)
        if self._counter not in symbols_of(each):
            return trips * each
        atoms = [[atom for atom in monomial if self._counter in atom.symbols] for monomial in terms_of(each)]
        if all(atom.name for factors in atoms for atom in factors):
            return self._polynomial_sum(each, max(map(len, atoms)), trips)
        if isinstance(trips, int) and trips <= _MOST_LISTED:
            return sum(self._at(each, index) for index in range(trips))
        self._caveats.bounded[self.site] = "its iterations differ, and each is counted as the dearest"
        return trips * maximum(*self.extremes(each))

    def extremes(self, each: Dim) -> list[Dim]:
        """Dims without the counter, of which the greatest is no less than `each` in any iteration."""
        self._check_known_outside(each)
        if self._counter not in symbols_of(each):
            return [each]
        trips = self.trips
        growth = self._at(each, symbol(self._counter) + 1) - each
        if self._body.knows(growth >= 0):
            return [self._at(each, maximum(trips - 1, 0))]
        if self._body.knows(growth <= 0):
            return [self._at(each, 0)]
        if isinstance(trips, int) and trips <= _MOST_LISTED:
            return [self._at(each, index) for index in range(max(trips, 1))]
        raise Uncountable("the sizes in its body change from one iteration to the next")

    def _polynomial_sum(self, each: Dim, degree: int, trips: Dim) -> Dim:
        """Newton's series: the k-th difference at 0 counts `trips` choose `k + 1` times."""
        values = [self._at(each, index) for index in range(degree + 1)]
        scale = factorial(degree + 1)
        total: Dim = 0
        for order in range(degree + 1):
            total += values[0] * product(trips - step for step in range(order + 1)) * (scale // factorial(order + 1))
            values = [later - earlier for earlier, later in pairwise(values)]
        return total // scale

    def _at(self, each: Dim, iteration: Dim) -> Dim:
        return substitute(each, {self._counter: iteration})

    def _check_known_outside(self, each: Dim) -> None:
        if self._body.own_symbols(each) - {self._counter}:
            raise Uncountable("a size in its body depends on the data, anew in each iteration")
