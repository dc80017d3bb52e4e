"""The chain of nodes and statements behind a dim or a condition, without the nodes that only pass a dim along."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from ..constraints.store import Source
from ..constraints.symbols import Role
from ..dims import Cond, Condition, Dim, Expr, any_of, substitute, substitute_in, symbol, symbols_of, text
from ..dims.conditions import Comparison, disjuncts
from ..solver import Scope, Site, Tensor
from ..solving import Solution
from .constants import ConstantSearch, StoredSize
from .local import Blanked, Local, Place, is_stored
from .step import Step

STORED = "stored in the model"

_MOST_INLINED = 8


@dataclass
class _Derivation:
    """Where a value is made, and from which other places."""

    place: Place
    source: str
    formula: Dim | None = None
    parts: dict[str, Place] | None = None


class Chain:
    """Steps in an order in which each rests on earlier ones only."""

    def __init__(
        self,
        solution: Solution,
        steps: Sequence[Step] = (),
        focus: frozenset[str] = frozenset(),
        with_constants: bool = False,
    ) -> None:
        """Goes on from `steps`. `focus` has the symbols whose way through the graph is of interest, if not all."""
        self.solution, self.steps, self.focus = solution, list(steps), focus
        self.constants: list[StoredSize] = []
        """Those that the steps show, in their order. Only `with_constants` are there any."""
        self._step_numbers = {step: number for number, step in enumerate(steps, 1)}
        self._derivations: dict[Place, _Derivation] = {}
        self._numbers: dict[object, int] = {}
        self._has_fixed_sizes = any(statement.kind == "set" for statement in solution.statements)
        self._keys: dict[Place, str] = {}
        self._values: dict[int, Dim] = {}
        self._locals: dict[tuple[Site, Blanked], Local] = {}
        self._outer = dict(_captures(solution.scope))
        self._search = ConstantSearch(self._same_value) if with_constants else None
        self._input_places: dict[Expr, Place] = {}
        """Where each size is given. Of several inputs that have it, the first counts."""
        for tensor in reversed(solution.inputs):
            for axis in range(tensor.known_rank or 0):
                place = Place(tensor, axis)
                if isinstance(size := place.read(), Expr) and not self._fixers(place):
                    self._input_places[size] = place

    def value(self, place: Place) -> Dim | None:
        value = place.read()
        return None if value is None else self.solution.names.dim(value, place.tensor.engine.store)

    def shown(self, place: Place) -> str:
        return "unknown" if (value := self.value(place)) is None else text(value)

    def add(self, step: Step) -> int:
        if step not in self._step_numbers:
            self.steps.append(step)
            self._step_numbers[step] = len(self.steps)
        return self._step_numbers[step]

    def explain(self, place: Place) -> int:
        """Adds the steps behind a place, and returns the number of the last."""
        stack: list[tuple[Place, _Derivation | None]] = [(place, None)]
        while stack:
            current, derivation = stack.pop()
            if derivation is None and current not in self._numbers:
                derivation = self._derivation(current)
                known = self._numbers.get(_identity(derivation))
                if known is not None:
                    self._numbers[current] = known
                    continue
                stack.append((current, derivation))
                stack += [(part, None) for part in reversed((derivation.parts or {}).values())]
            elif derivation is not None:
                self._numbers[current] = self._numbers[_identity(derivation)] = self._add_derivation(derivation)
        return self._numbers[place]

    def _add_derivation(self, derivation: _Derivation) -> int:
        numbers = {name: self._numbers[part] for name, part in (derivation.parts or {}).items()}
        place, how = derivation.place, ""
        value = self.value(place)
        if derivation.formula is not None and numbers:
            how = text(substitute(derivation.formula, {name: symbol(f"#{number}") for name, number in numbers.items()}))
            # The store knows more of this size than the step shows, and the step must add up as it stands.
            if not symbols_of(place.read() or 0).isdisjoint(place.tensor.engine.store.known.alignments):
                composed = substitute(derivation.formula, {name: self._values.get(n, 0) for name, n in numbers.items()})
                if not any(word in text(composed) for word in ("min(", "max(", " if ", "broadcast(")):
                    value = composed
        claim = f"{place} = {'unknown' if value is None else text(value)}"
        constants = self._add_constants(self._search.behind_dim(place)) if self._search else []
        number = self.add(Step(claim, derivation.source, how, tuple(sorted({*numbers.values(), *constants}))))
        self._values[number] = value or 0
        return number

    def _add_constants(self, found: Sequence[StoredSize]) -> list[int]:
        self.constants += found
        return [self.add(Step(str(constant), f"{STORED}, and read by {constant.reader}")) for constant in found]

    def _same_value(self, tensor: Tensor) -> Tensor | None:
        """The tensor on the other side of a subgraph's border."""
        return _inner_output(tensor.producer, tensor) if tensor.producer else self._outer.get(tensor)

    def _formula(self, site: Site, place: Place) -> tuple[Dim, dict[str, Place]] | None:
        for blanked in Blanked:
            if (site, blanked) not in self._locals:
                self._locals[site, blanked] = Local(site, blanked)
            local = self._locals[site, blanked]
            formula = local.formula(place)
            if formula is not None and symbols_of(formula) <= local.values().keys():
                return formula, {name: local.places[name] for name in sorted(symbols_of(formula))}
        return None

    def _derivation(self, place: Place, depth: int = 0) -> _Derivation:
        """Follows a value back through the nodes that pass it along."""
        passed = []
        while place not in self._derivations:
            passed.append(place)
            found = self._step_back(place, depth)
            if isinstance(found, _Derivation):
                self._derivations[place] = found
            else:
                place = found
        self._derivations.update(dict.fromkeys(passed, self._derivations[place]))
        return self._derivations[place]

    def _step_back(self, place: Place, depth: int) -> _Derivation | Place:
        tensor, site, value = place.tensor, place.tensor.producer, place.read()
        if tensor in self._outer:
            return place._replace(tensor=self._outer[tensor])
        if isinstance(value, Expr) and value in self._input_places and not tensor.is_input:
            return self._input_places[value]
        if is_stored(tensor):
            return _Derivation(place, STORED)
        if site is None:
            return _Derivation(place, self._stated(place) or "an input of a subgraph")
        if inner := _inner_output(site, tensor):
            return place._replace(tensor=inner)
        if (found := self._formula(site, place)) is None:
            return _Derivation(place, self._stated(place) or str(site))
        formula, used = found
        values = _values(used)
        made = tensor.engine.store.simplify(substitute(formula, values))
        passed = [part for name, part in used.items() if values[name] == made]
        if passed and (isinstance(made, Expr) or getattr(formula, "atom", None)):
            return min(passed, key=lambda part: is_stored(part.tensor))
        parts, meanings = self._trace(used, symbols_of(made), depth)
        return _Derivation(place, str(site), substitute(formula, meanings), parts)

    def _trace(
        self, used: dict[str, Place], wanted: frozenset[str], depth: int
    ) -> tuple[dict[str, Place], dict[str, Dim]]:
        """The places to follow further, and each symbol in terms of them.

        What has no bearing on the `wanted` symbols is replaced by its value. Arithmetic on single elements is put in
        place, as it would make many steps that say little.
        """
        wanted = wanted & self.focus or wanted
        parts: dict[str, Place] = {}
        meanings: dict[str, Dim] = {}
        for name, part in used.items():
            names = symbols_of(part.read() or 0)
            # A number may be a size that the user fixed, which is worth following.
            unrelated = wanted and wanted.isdisjoint(names) and (names or not self._has_fixed_sizes)
            if unrelated or is_stored(part.tensor):
                meanings[name] = self.value(part) or 0
                continue
            derivation = self._derivation(part, depth + 1) if part.is_element and depth < _MOST_INLINED else None
            if derivation and derivation.formula is not None and derivation.place.is_element:
                parts |= derivation.parts or {}
                meanings[name] = derivation.formula
            else:
                followed = derivation.place if derivation else part
                key = self._keys.setdefault(followed, f"#p{len(self._keys)}")
                parts[key], meanings[name] = followed, symbol(key)
        return parts, meanings

    def _given(self, place: Place) -> tuple[str, Dim | None]:
        """Who gave a dim that no rule makes, and as what."""
        source, dims = self.solution.stated_dims.get(place.tensor, ("", ()))
        if place.is_element:
            return source if place.tensor.is_input else "", None
        if place.position < len(dims) and dims[place.position] is not None:
            return source, dims[place.position]
        for name, origin in place.tensor.engine.store.symbols.origins.items():
            if origin.tensor is place.tensor and origin.axis == place.position:
                from_data = f"{place.tensor.producer}, where it depends on the data"
                return from_data if origin.role is Role.DATA else source, symbol(name)
        return "", None

    def _fixers(self, place: Place) -> list[str]:
        """Who has solved the symbols of such a dim since."""
        store = place.tensor.engine.store
        solved = symbols_of(self._given(place)[1] or 0) & store.known.solved.keys()
        if not solved:
            return []
        return [str(entry.source) for entry in store.log if not entry.derived and solved & symbols_of(entry.condition)]

    def _stated(self, place: Place) -> str:
        (source, given), fixers = self._given(place), self._fixers(place)
        if not fixers:
            return source
        return f"forced by {fixers[-1]}" if "?" in str(given) else f"{given}, fixed by {fixers[-1]}"

    def relation(self, source: Source, stated: Cond) -> tuple[Cond, dict[str, Place]] | None:
        """A condition that a node stated, in terms of the places that it is about."""
        if not isinstance(source, Site):
            return None
        view = source.engine.store.view
        wanted = view.condition(stated)
        for exact, blanked in product((True, False), Blanked):
            local = Local(source, blanked)
            conditions, values = local.conditions(), local.values()
            for condition in conditions:
                if isinstance(condition, Condition) and condition.symbols <= values.keys():
                    actual = view.condition(substitute_in(condition, values))
                    is_near = actual is False or not symbols_of(actual).isdisjoint(symbols_of(wanted))
                    if (actual is wanted) if exact else is_near:
                        gist = self._gist(condition, local.places)
                        return gist, {name: local.places[name] for name in sorted(symbols_of(gist))}
        return None

    def _gist(self, condition: Condition, places: dict[str, Place]) -> Cond:
        """Without the factors that both sides share, and without the escapes that only empty tensors take."""
        first: dict[object, str] = {}
        same = {}
        for name in sorted(condition.symbols):
            value = places[name].read()
            identity = value if isinstance(value, Expr) else self._derivation(places[name]).place
            same[name] = symbol(first.setdefault(identity, name))
        merged = substitute_in(condition, same)
        cases = disjuncts(merged if isinstance(merged, Condition) else condition)
        return any_of(*([case for case in cases if not _is_emptiness(case)] or cases))

    def require(self, source: Source, stated: Cond) -> int:
        """Adds the steps behind a requirement, as a node or a statement made it."""
        store = self.solution.store
        claim = text(self.solution.names.condition(store.view.condition(stated), store))
        found = self.relation(source, stated)
        stored = self._search.behind_condition(source, stated) if self._search and isinstance(source, Site) else []
        if found is None:
            return self.add(Step(claim, str(source), "", tuple(self._add_constants(stored))))
        parts, meanings = self._trace(found[1], symbols_of(store.view.condition(stated)), _MOST_INLINED)
        numbers = {key: self.explain(part) for key, part in parts.items()}
        how = substitute_in(substitute_in(found[0], meanings), {key: symbol(f"#{n}") for key, n in numbers.items()})
        uses = tuple(sorted({*numbers.values(), *self._add_constants(stored)}))
        return self.add(Step(claim, str(source), f"needs {text(how)}", uses))

    def roots(self, number: int) -> list[Step]:
        """The steps that a step rests on in the end: the user's statements, else the inputs, else the weights."""
        reached, stack = set(), [number]
        while stack:
            if (current := stack.pop()) not in reached:
                reached.add(current)
                stack += self.steps[current - 1].uses
        leaves = [self.steps[n - 1] for n in sorted(reached) if not self.steps[n - 1].uses]
        chosen = [step for step in leaves if ", fixed by " in step.source or step.source.startswith("--")]
        return chosen or [step for step in leaves if step.source != STORED] or leaves


def _values(places: dict[str, Place]) -> dict[str, Dim]:
    return {name: place.read() or 0 for name, place in places.items()}


def _is_emptiness(case: Cond) -> bool:
    return isinstance(case, Comparison) and case.expr.size == 1 and case is (symbol(min(case.symbols)) <= 0)


def _identity(derivation: _Derivation) -> object:
    """A formula is explained once, wherever else it is made; equal numbers may have different causes."""
    value = derivation.place.read()
    return value if isinstance(value, Expr) and derivation.parts else derivation.place


def _inner_output(site: Site, tensor: Tensor) -> Tensor | None:
    """The tensor behind an output of an If whose branch is known."""
    for attribute, body in (site.bodies or {}).items():
        if site.op_type == "If" and body.engine is site.scope.engine:
            outputs: Sequence[str] = [value.name for value in site.attr(attribute).output]
            return body[outputs[site.results.index(tensor)]]
    return None


def _captures(scope: Scope) -> Iterator[tuple[Tensor, Tensor]]:
    """Each copy of an outer tensor that a subgraph works on, with the original."""
    for name, copy in scope.captured.items():
        if name and scope.parent and (original := scope.parent[name]) is not copy:
            yield copy, original
    for site in scope.sites:
        for body in (site.bodies or {}).values():
            yield from _captures(body)
