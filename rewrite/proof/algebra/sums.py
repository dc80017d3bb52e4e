"""The normal form of reductions over index variables, which are never unrolled here.

A sum is spread over the terms of its body, factors that do not depend on it move out, nested sums become one, and
independent ones fall apart. Variables are then merged, turned and named by how they are used, so that sums that
differ only in such choices are the same atom.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import permutations
from typing import TypeAlias

from infer.dims import Dim, Expr, substitute, symbol, symbols_of
from infer.dims.forms import intern_atom, sort_key, split

from .scalars import index, mapped, maximum, rebuilt, scale_of, substituted
from .space import Space, is_variable
from .terms import ZERO, Monomial, Number, Term, TermAtom, atom, of_atom, product, times, total

MAX_JOINED = 16

Ranges: TypeAlias = dict[str, Dim]


def summed(space: Space, ranges: Ranges, body: Term) -> Term:
    """`space` is the one inside the sum."""
    parts = []
    for monomial, c in body.parts.items():
        own = dict(ranges)
        inner = opened(Term({monomial: c}), own, lambda item: not item.symbols.isdisjoint(ranges))
        parts += [_sum_of_product(space, own, factors).scaled(k) for factors, k in inner.parts.items()]
    return total(parts)


def opened(term: Term, ranges: Ranges, wanted: Callable[[TermAtom], bool]) -> Term:
    """The body of a product in which the wanted sums are multiplied out. Their variables are added to `ranges`."""
    [(monomial, c)] = term.parts.items()
    sums = [(item, power) for item, power in monomial if item.kind == "sum" and wanted(item)]
    bodies = [Term({tuple(pair for pair in monomial if pair not in sums): c})]
    for item, power in sums:
        bodies += [_body(item, ranges) for _ in range(int(power))]
    return product(bodies)


def _body(binder: TermAtom, ranges: Ranges) -> Term:
    """Its variables get names that only exist while one normal form is built, and are added to `ranges`."""
    names = {name: f"#open{len(ranges) + at}" for at, name in enumerate(binder.tag)}
    ranges.update(zip(names.values(), binder.dims))
    return substituted(binder.args[0], {old: symbol(new) for old, new in names.items()})


def _sum_of_product(space: Space, ranges: Ranges, monomial: Monomial) -> Term:
    kept = _without_implied_guards(space, monomial)
    if kept is None:
        return ZERO
    outside: list[Term] = []
    groups: list[tuple[set[str], Term]] = []
    for pair in kept:
        names, body = set(pair[0].symbols.intersection(ranges)), Term({(pair,): 1})
        if not names:
            outside.append(body)
            continue
        linked = [group for group in groups if group[0] & names]
        groups = [group for group in groups if not group[0] & names]
        groups.append((names.union(*[group[0] for group in linked]), product([body, *[group[1] for group in linked]])))
    used = set[str]().union(*[names for names, _ in groups])
    outside += [index(size) for name, size in ranges.items() if name not in used]
    for names, body in groups:
        outside.append(bound("sum", {name: size for name, size in ranges.items() if name in names}, body))
    return product(outside)


def _without_implied_guards(space: Space, monomial: Monomial) -> Monomial | None:
    """None if two guards exclude each other."""
    guards = [item for item, _ in monomial if item.kind == "guard" and item.tag == ">="]
    dropped: set[TermAtom] = set()
    for weak, strong in permutations(guards, 2):
        if not any(map(is_variable, weak.symbols & strong.symbols)):
            continue
        if strong not in dropped and space.knows(weak.dims[0] >= strong.dims[0]):
            dropped.add(weak)
        elif space.knows(weak.dims[0] + strong.dims[0] < 0):
            return None
    return tuple(pair for pair in monomial if pair[0] not in dropped)


def spread(ranges: Ranges, body: Term) -> tuple[Number, Term]:
    """A positive scale and a term, whose product differs from the body by what the variables do not change."""
    if body.non_finite:
        return 1, body
    moving = Term({m: c for m, c in body.parts.items() if any(not a.symbols.isdisjoint(ranges) for a, _ in m)})
    scale = scale_of([moving])
    return scale, moving.scaled(1 / scale)


def greatest(ranges: Ranges, body: Term, nonempty: bool) -> Term:
    """Over nothing it is minus infinity, which adding to it or scaling it does not change."""
    scale, moving = spread(ranges, body)
    if not moving.parts and nonempty:
        return body
    if moving.parts and moving != body:
        return body - moving.scaled(scale) + greatest(ranges, moving, nonempty).scaled(scale)
    if body.atom and body.atom.kind == "max" and nonempty:
        return maximum(*[greatest(ranges, arg, nonempty) for arg in body.atom.args])
    if body.atom and body.atom.kind == "greatest":
        ranges = dict(ranges)
        body = _body(body.atom, ranges)
    return bound("greatest", ranges, body)


def bound(kind: str, ranges: Ranges, body: Term) -> Term:
    """The reduction of a body whose order does not matter."""
    ranges, body = _merged(ranges, body)
    return in_order(kind, *arranged(ranges, body))


def in_order(kind: str, ranges: Ranges, body: Term) -> Term:
    height = 1 + max([item.height for item in body.atoms()], default=0)
    names = {name: f"${height}.{at}" for at, name in enumerate(ranges)}
    body = substituted(body, {old: symbol(new) for old, new in names.items()})
    return atom(kind, tuple(names.values()), ranges.values(), [body])


def _merged(ranges: Ranges, body: Term) -> tuple[Ranges, Term]:
    """Two variables that only ever occur as `major * size + minor` are one."""
    if len(ranges) < 2:
        return ranges, body
    dims = [dim for item in body.nested_atoms() for dim in item.dims if not symbols_of(dim).isdisjoint(ranges)]
    for major, minor in permutations(ranges, 2):
        if all((major in symbols_of(dim)) == (minor in symbols_of(dim)) for dim in dims):
            shift = {minor: symbol(minor) - symbol(major) * ranges[minor]}
            if all(major not in symbols_of(substitute(dim, shift)) for dim in dims):
                rest = {name: size for name, size in ranges.items() if name != major}
                return _merged(rest | {minor: ranges[major] * ranges[minor]}, substituted(body, {major: 0}))
    return ranges, body


def arranged(ranges: Ranges, body: Term, by: Iterable[TermAtom] | None = None) -> tuple[Ranges, Term]:
    """The variables in an order and a direction that follow from the loads in `by`, or else in the body."""
    atoms = body.nested_atoms() if by is None else by
    loads = [item for item in atoms if item.kind == "load"]
    uses = {name: sorted(_uses(name, loads)) for name in ranges}
    turned = {name: ranges[name] - 1 - symbol(name) for name in ranges if uses[name] and uses[name][0][3]}
    order = sorted(ranges, key=lambda name: ([use[:3] for use in uses[name]], sort_key(ranges[name])))
    return {name: ranges[name] for name in order}, substituted(body, turned) if turned else body


def _uses(name: str, loads: Iterable[TermAtom]) -> Iterator[tuple[bool, int, str, bool]]:
    """For each load that a variable moves: is it of a constant, of which tensor, by what stride, and backwards?"""
    for item in loads:
        offset = item.dims[0]
        if isinstance(offset, Expr) and name in offset.symbols:
            stride = split(offset, intern_atom("symbol", (), name))[0]
            backwards = stride < 0 if isinstance(stride, int) else stride.terms[0][1] < 0
            yield not item.varies, item.tag.serial, sort_key(-stride if backwards else stride), backwards


def joined(space: Space, term: Term) -> Term:
    """With sums over adjacent ranges made one."""
    places = [
        (item, tuple(pair for pair in monomial if pair[0] is not item), c)
        for monomial, c in term.parts.items()
        for item, power in monomial
        if item.kind == "sum" and power == 1
    ]
    for (first, rest, c), (second, other, k) in permutations(places[:MAX_JOINED], 2):
        if (first.tag, rest, c) != (second.tag, other, k):
            continue
        for axis, name in enumerate(first.tag):
            sizes = [*first.dims[:axis], second.dims[axis], *first.dims[axis + 1 :]]
            shift = {name: symbol(name) + first.dims[axis]}
            if tuple(sizes) == second.dims and substituted(first.args[0], shift) == second.args[0]:
                sizes[axis] = space.dim(first.dims[axis] + second.dims[axis])
                change = total([atom("sum", first.tag, sizes, first.args), -of_atom(first), -of_atom(second)])
                return joined(space, total([term, times(Term({rest: c}), change)]))
    return term


def picking(term: Term) -> tuple[Dim, Term, Callable[[Dim], Term]] | None:
    """For a term that `picked` made of one element: the size, the position, and the element at a place."""
    item = term.atom
    if item is None or item.kind != "sum" or len(item.tag) != 1 or list(item.args[0].parts.values()) != [1]:
        return None
    [name], [monomial] = item.tag, item.args[0].parts
    units = [a for a, _ in monomial if a.kind == "picks" and a.args[1:] == (index(symbol(name)), index(item.dims[0]))]
    if len(units) != 1 or any(name in a.symbols for a in units[0].args[0].atoms()):
        return None
    entry = Term({tuple(pair for pair in monomial if pair[0] is not units[0]): 1})
    return item.dims[0], units[0].args[0], lambda place: substituted(entry, {name: place})


def picked(space: Space, name: str, position: Term, body: Term) -> Term:
    """`body` where the variable is a `position` that comes from data: the sum of it against a unit vector."""
    size = space.ranges[name]
    unit = atom("picks", args=(position, index(symbol(name)), index(size)))

    def inside(term: Term) -> Term:
        parts = []
        for monomial, c in term.parts.items():
            moving = [pair for pair in monomial if name in pair[0].symbols]
            part = Term({tuple(pair for pair in monomial if pair not in moving): c})
            direct = tuple(pair for pair in moving if pair[0].dims or not pair[0].varies)
            part = times(part, mapped(Term({tuple(pair for pair in moving if pair not in direct): 1}), applied))
            parts.append(times(part, summed(space, {name: size}, times(unit, Term({direct: 1})))) if direct else part)
        return total(parts)

    def applied(item: TermAtom) -> Term:
        return rebuilt(item.kind, item.tag, (), [inside(arg) for arg in item.args])

    return inside(body)
