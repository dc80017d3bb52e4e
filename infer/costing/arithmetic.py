"""The multiply-adds of a graph, with those of its functions, branches and loops."""

from __future__ import annotations

from typing import TypeAlias

from ..dims import Dim, maximum, select
from ..solver import Scope, Site
from .caveats import Caveats, settled
from .control import Iterations, alternatives, called, is_branching, is_repeating
from .groups import CostGroup, ModulePath, groups_of, module_of
from .products import AtMost, count_for

Tally: TypeAlias = dict[CostGroup, Dim]


def tally_macs(scope: Scope, caveats: Caveats, around: ModulePath = ()) -> Tally:
    """`around` is the module of the node whose body this is."""
    tally: Tally = {}
    without_products = set()
    for site in scope.listed:
        if (site.form, site.operator) in without_products:
            continue
        with caveats.counting(site):
            own = _of_node(site, caveats, around)
            for group, macs in own.items():
                tally[group] = tally.get(group, 0) + macs
            if not own and not site.bodies:
                without_products.add((site.form, site.operator))
    return tally


def _of_node(site: Site, caveats: Caveats, around: ModulePath) -> Tally:
    if body := called(site):
        return tally_macs(body, caveats, _module(site, around))
    if is_branching(site):
        return _of_branches(site, caveats, _module(site, around))
    if is_repeating(site):
        iterations = Iterations(site, caveats)
        each = tally_macs(iterations.scope, caveats, _module(site, around))
        return {group: iterations.total(macs) for group, macs in each.items()}
    if (count := count_for(site)) is None:
        return {}
    macs = count(site)
    if isinstance(macs, AtMost):
        macs, caveats.bounded[site] = macs
    return dict.fromkeys(groups_of(site.op_type, _module(site, around)), settled(macs, site.scope))


def _module(site: Site, around: ModulePath) -> ModulePath:
    """The nodes of a function are named relative to the call, and those of other bodies from the top."""
    own = module_of(site.node.proto)
    return own or around if site.scope.bindings is None else around + own


def _of_branches(site: Site, caveats: Caveats, module: ModulePath) -> Tally:
    branches = alternatives(site, caveats)
    tallies = [tally_macs(branch.scope, caveats, module) for branch in branches]
    first, last, when = tallies[0], tallies[-1], branches[0].when
    pairs = {group: (first.get(group, 0), last.get(group, 0)) for group in (*first, *last)}
    if when is not True:
        return {group: select(when, *pair) for group, pair in pairs.items()}
    if first == last:
        caveats.bounded.pop(site, None)
        return first
    return {group: maximum(*pair) for group, pair in pairs.items()}
