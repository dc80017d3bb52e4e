"""The constants of a model from which the numbers in a dim or in a requirement come."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..dims import Cond, Condition, Expr, substitute_in, symbols_of
from ..facts import InferenceFact
from ..facts.display import shortened
from ..facts.types import INTEGER_RANGES
from ..solver import Site, Tensor
from .local import Blanked, Local, Place, is_stored


@dataclass(frozen=True)
class StoredSize:
    """A constant that gives sizes: by its elements, as a Reshape's target does, or by its dims, as a weight does."""

    tensor: Tensor
    reader: Site
    """The node that turns it into a dim, or that holds a dim to it."""
    by_elements: bool
    numbers: tuple[int, ...]
    """The elements or dims that have a part in it."""

    @property
    def content(self) -> str:
        """Its elements, or its type and shape."""
        state = self.tensor.current()
        if not self.by_elements or state.elements is None:
            return str(InferenceFact.of(state.dtype, state.dims))
        return shortened(str(list(state.elements) if state.dims else state.elements[0]))

    def __str__(self) -> str:
        return f"{self.tensor.name} {'=' if self.by_elements else 'is'} {self.content}"


class ConstantSearch:
    """Follows numbers back through the rules of their nodes.

    A list of integers may hold sizes or axes. A rule gives a formula over sizes and nothing over axes, so each list is
    blanked in turn.
    """

    def __init__(self, same_value: Callable[[Tensor], Tensor | None]) -> None:
        self._same_value = same_value
        self._locals: dict[Site, list[Local]] = {}

    def behind_dim(self, place: Place) -> list[StoredSize]:
        """For a formula, those that its own node reads. A number is followed as far back as it goes."""
        site = place.tensor.producer
        if site is None or place.is_element or is_stored(place.tensor):
            return []
        value = place.read()
        if not isinstance(value, Expr):
            return self._gathered([place], site) if value is not None else []
        # The dim of a table that a Slice cannot pass stands in the formula. That of a kernel only shapes it.
        limits = value.atom.args if value.atom and value.atom.kind in ("min", "broadcast") else ()
        parts = self._numbers_in(place)
        lists = [found for found in self._gathered([p for p in parts if p.is_element], site) if found.by_elements]
        return lists + self._gathered([p for p in parts if not p.is_element and p.read() in limits], site)

    def behind_condition(self, site: Site, stated: Cond) -> list[StoredSize]:
        """For what a node is about to require. If it reads sizes from a list, those are what it holds its input to."""
        view = site.engine.store.view
        wanted, places = symbols_of(view.condition(stated)), []
        for local in self._blanked(site):
            values = local.values()
            for condition in local.requirements():
                if isinstance(condition, Condition) and condition.symbols <= values.keys():
                    actual = view.condition(substitute_in(condition, values))
                    if not wanted.isdisjoint(symbols_of(actual)):
                        places += _numbers(local, condition.symbols)
        of_dims = self._gathered([place for place in places if not place.is_element], site)
        of_lists = self._gathered([place for place in places if place.is_element], site)
        # A layer's width that the list has taken from the input's own shape cancels out.
        widths = {constant.tensor for constant in of_dims if not constant.by_elements}
        return [constant for constant in of_lists if constant.tensor not in widths] if of_lists else of_dims

    def _blanked(self, site: Site) -> list[Local]:
        if site not in self._locals:
            # A Slice's formula mentions its steps, but they are no sizes.
            operands = site.operands[:4] if site.op_type == "Slice" else site.operands
            lists = [t for t in dict.fromkeys(operands) if t.dtype in INTEGER_RANGES and t.current().elements]
            choices = [[tensor] for tensor in lists if tensor.rank <= 1]
            self._locals[site] = [Local(site, Blanked.ALL_BUT_FLOAT_LISTS, opened) for opened in [*choices, []]]
            self._locals[site].append(Local(site, Blanked.ALL, []))
        return self._locals[site]

    def _numbers_in(self, place: Place) -> list[Place]:
        """The numbers among a node's operands from which it makes this place."""
        assert place.tensor.producer
        found = []
        for local in self._blanked(place.tensor.producer):
            if (formula := local.formula(place)) is not None:
                found += _numbers(local, symbols_of(formula))
        return list(dict.fromkeys(found))

    def _gathered(self, starts: Iterable[Place], site: Site) -> list[StoredSize]:
        found: dict[Tensor, StoredSize] = {}
        for start in dict.fromkeys(starts):
            for place, reader in self._sources(start, site):
                known = found.setdefault(place.tensor, StoredSize(place.tensor, reader, place.is_element, ()))
                if isinstance(number := place.read(), int):
                    found[place.tensor] = replace(known, numbers=(*known.numbers, number))
        return list(found.values())

    def _sources(self, start: Place, reader: Site) -> Iterator[tuple[Place, Site]]:
        """The first constant that gives the number itself, or else those from whose elements it is computed."""
        waiting, seen = [(start, reader)], set()
        while waiting:
            place, reader = waiting.pop()
            if place in seen:
                continue
            seen.add(place)
            site, number = place.tensor.producer, place.read()
            if same := self._same_value(place.tensor):
                waiting.append((place._replace(tensor=same), reader))
            elif is_stored(place.tensor):
                if place.is_element or number == start.read():
                    yield place, reader
                if number == start.read():
                    return
            elif site:
                # A list is followed before a dim, and a computed tensor before a stored one.
                parts = sorted(self._numbers_in(place), key=lambda part: (not part.is_element, is_stored(part.tensor)))
                equal = [part for part in parts if part.read() == number]
                waiting += [
                    (part, reader if place.is_element else site) for part in reversed(equal or _uncancelled(parts))
                ]


def _uncancelled(parts: Sequence[Place]) -> list[Place]:
    """A 1 adds little to a computed number, and a size that a list repeats from its input adds nothing."""
    idle = {1} | {p.read() for p in parts if p.is_element} & {p.read() for p in parts if not p.is_element}
    return [part for part in parts if part.read() not in idle]


def _numbers(local: Local, names: frozenset[str]) -> list[Place]:
    return [local.places[name] for name in sorted(names) if isinstance(local.places[name].read(), int)]
