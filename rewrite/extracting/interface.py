"""The inputs, outputs and contract of a part, from the facts of the model that it is cut from."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from onnx import ValueInfoProto

from infer.constraints import Constraint, Role
from infer.dims import Cond, Condition, Dim, Expr, eq, substitute_in, symbol, symbols_of
from infer.facts import Fact, InferenceFact, MapFact, ShapeFactoid, ValueFactoid
from infer.graph import INTEGER_RANGES, write_type
from infer.solving import Axis, Contract, Site, Solution, assumed, map_symbolic, recorded_contract, required, value_in
from infer.writing import redeclare

from ..contract import axes_with
from .naming import EndSizes
from .regions import CutRegion
from .relations import SizeRelations


class PartInterface:
    """`facts` has the ends and the tensors of which something was stated, with names for their sizes."""

    def __init__(self, solution: Solution, region: CutRegion) -> None:
        self._solution, self._region = solution, region
        self._made = {name for site in region.sites for name in site.node.outputs}.difference(region.inputs)
        self._sizes, self._relations = EndSizes(solution), SizeRelations(solution)
        self._spellings: dict[str, str] = {}
        self._hidden: set[str] = set()
        """The sizes that the part does not have, and through which its contract relates those that it has."""
        self._unexpressed: set[str] = set()
        """Other such sizes, which only assumptions name."""
        self.facts: dict[str, Fact] = {name: self._input_fact(name) for name in region.inputs}
        self._requires = self._among_inputs()
        self._assumes = list(self._assumptions())
        self._requires += [str(c) for entry in self._requirements() for c in self._restated(entry)]
        self.inner = [self._inner_declaration(name) for name in solution.filled if self._is_inner(name)]
        """What stands in for the results of unknown operators."""
        self._stated = [name for name in region.inputs if _has_value(self.facts[name])]
        self._add_results()

    @property
    def formulas(self) -> dict[str, Dim]:
        """The names that stand for a formula over the sizes of the whole model."""
        return {name: formula for name, formula in self._sizes.formulas.items() if formula is not symbol(name)}

    def declaration(self, name: str, declared: Iterable[ValueInfoProto]) -> ValueInfoProto:
        """It keeps the description of one of the `declared`, and its rank if none is known."""
        value = ValueInfoProto(name=name)
        for old in declared:
            if old.name == name:
                value.CopyFrom(old)
        redeclare(value, write_type(self.facts[name], lambda size: self._spellings.get(str(size), str(size))))
        return value

    def contract(self, unknown: Collection[str] = ()) -> Contract:
        """It also states the outputs that are `unknown` to inference on the part alone."""
        stated = [f"{name}={self.facts[name]}" for name in dict.fromkeys([*self._stated, *unknown])]
        assumes = tuple(dict.fromkeys(self._assumes))
        requires = tuple(text for text in dict.fromkeys(self._requires) if text not in assumes)
        return Contract(requires, assumes, tuple(stated), self._axes())

    def _is_inner(self, name: str) -> bool:
        return name in self._made and name not in self._region.outputs

    def _input_fact(self, name: str) -> Fact:
        """A list of integers keeps its value, since it may be the shape that a later node gives to a tensor."""
        tensor = self._solution.scope[name]
        fact = tensor.fact
        if not isinstance(fact, InferenceFact):
            return self._sizes.named(_as_declared(fact))
        is_list = fact.dtype in INTEGER_RANGES and fact.rank in (0, 1) and fact.value.elements
        own = [self._sizes.declared_name(name, axis) for axis in range(len(fact.shape.dims))]
        unnamed = ShapeFactoid(tuple(None if kept else dim for kept, dim in zip(own, fact.shape.dims)), fact.shape.open)
        named = self._sizes.named(InferenceFact(fact.type, unnamed, fact.value if is_list else self._value(name)))
        assert isinstance(named, InferenceFact)
        self._spellings |= {size: text for text, size in self._solution.names.respelled.items() if size in own}
        dims = tuple(self._sizes.keep(kept) if kept else dim for kept, dim in zip(own, named.shape.dims))
        return replace(named, shape=replace(named.shape, dims=dims))

    def _value(self, name: str) -> ValueFactoid:
        """What the user or an earlier contract says of a tensor's elements."""
        return value_in(self._solution.store, self._solution.stated_values.get(name, ValueFactoid()))

    def _among_inputs(self) -> list[str]:
        """Where the names cannot be related to each other, they are related to the hidden sizes that they share."""
        formulas, hidden = self._sizes.formulas, self._relations.hidden
        found = self._relations.add(formulas)
        for name, formula in formulas.items():
            others = [other for key, other in formulas.items() if key != name]
            if found[name] is None and any(symbols_of(formula) & symbols_of(other) for other in others):
                self._hidden |= hidden(formula)
        texts = [*_equations(found), *map(str, self._relations.bounds())]
        tied = {name: formula for name, formula in formulas.items() if hidden(formula) & self._hidden}
        self._hidden.update(*map(hidden, tied.values()))
        return [*texts, *_equations(tied)]

    def _add_results(self) -> None:
        solution, sizes = self._solution, self._sizes
        for value in solution.model.graph.output:
            if value.name in self._region.outputs:
                dims, claims = solution.scope[value.name].current().dims or (), value.type.tensor_type.shape.dim
                for dim, claim in zip(dims, claims):
                    sizes.suggest(dim, claim.dim_param)
        subjects = [entry.subject for entry in solution.statements if entry.kind == "fact"]
        self._stated += [name for name in subjects if name in self._made]
        for name in (*self._region.outputs, *self._stated):
            if name not in self.facts:
                fact = solution.scope[name].fact
                known = (
                    replace(fact, value=self._value(name)) if isinstance(fact, InferenceFact) else _as_declared(fact)
                )
                self.facts[name] = sizes.named(known)
        found = self._relations.add(sizes.formulas)
        for name, formula in found.items():
            if formula is None and self._relations.hidden(sizes.formulas[name]) <= self._hidden:
                found[name] = sizes.formulas[name]
        self._requires += _equations(found)

    def _inner_declaration(self, name: str) -> ValueInfoProto:
        def restated(dim: Expr | Condition) -> Dim | None:
            return self._relations.dim(self._sizes.shown(dim)) if isinstance(dim, Expr) else None

        fact = map_symbolic(_as_declared(self._solution.scope[name].fact), restated)
        return ValueInfoProto(name=name, type=write_type(fact, str))

    def _is_from_outside(self, entry: Constraint) -> bool:
        """What a node of the part states, it will state again."""
        return isinstance(entry.source, str) or self._made.isdisjoint(_outputs_of(entry))

    def _requirements(self) -> list[Constraint]:
        store = self._solution.store
        unsolved = [e for e in store.log if not e.assumed and symbols_of(e.condition).isdisjoint(store.known.solved)]
        on_data = [entry for entry in unsolved if store.symbols.role(entry.condition) > Role.UNNAMED]
        return list(filter(self._is_from_outside, [*required(self._solution), *on_data]))

    def _assumptions(self) -> Iterator[str]:
        """The facts of the ends rest on these. So one that the names cannot express is listed as it is."""
        solution = self._solution
        sources = {str(entry) for entry in solution.statements if entry.kind != "require"}
        entries = [entry for entry in solution.store.log if entry.source in sources and not entry.derived]
        has_new_input = not all(solution.scope[name].is_input for name in self._region.inputs)
        entries += [entry for entry in assumed(solution) if has_new_input or self._is_from_outside(entry)]
        for entry in entries:
            condition, restated = self._shown(entry), self._restated(entry)
            yield from map(str, restated)
            if isinstance(condition, Condition) and not any(self._relations.meaning(c) is condition for c in restated):
                yield str(condition)
                self._unexpressed |= self._relations.hidden(condition)

    def _shown(self, entry: Constraint) -> Cond:
        store = self._solution.store
        return self._solution.names.condition(substitute_in(entry.condition, store.known.solved), store)

    def _restated(self, entry: Constraint) -> list[Condition]:
        condition = self._shown(entry)
        if isinstance(condition, Condition) and self._relations.hidden(condition) <= self._hidden:
            return list(dict.fromkeys([*self._relations.consequences(condition), condition]))
        return self._relations.consequences(condition)

    def _axes(self) -> dict[str, tuple[Axis, ...]]:
        """A name stands for axes of the inputs if it can. A hidden size stands for those that it had in the model."""
        found: dict[str, tuple[Axis, ...]] = {}
        inputs = self._region.inputs
        for names in (inputs, [name for name in self.facts if name not in inputs]):
            axes: dict[str, tuple[Axis, ...]] = {}
            for name in names:
                fact = self.facts[name]
                dims = fact.shape.dims if isinstance(fact, InferenceFact) else ()
                for axis, dim in enumerate(dims):
                    if isinstance(dim, Expr):
                        axes[str(dim)] = (*axes.get(str(dim), ()), (name, axis))
            found = axes | found
        solution = self._solution
        earlier = recorded_contract(solution.model).sizes
        for name in sorted(self._hidden.union(self._unexpressed).difference(found)):
            size = solution.names.lookup(name)
            if places := (size is not None and axes_with(solution, size)) or earlier.get(name):
                found[name] = places
        return found


def _outputs_of(entry: Constraint) -> list[str]:
    return entry.source.node.outputs if isinstance(entry.source, Site) else []


def _equations(formulas: Mapping[str, Dim | None]) -> Iterator[str]:
    """One with the name on both sides says what the name's own values are, such as `n % 2 == 0`."""
    for name, formula in formulas.items():
        if formula is not None and (equation := eq(symbol(name), formula)) is not True:
            is_choice = isinstance(formula, Expr) and formula.atom is not None and formula.atom.test is not None
            right = f"({formula})" if is_choice else formula
            yield str(equation) if name in symbols_of(formula) else f"{name} == {right}"


def _has_value(fact: Fact) -> bool:
    if not isinstance(fact, InferenceFact):
        return False
    return any(element is not None for element in (*(fact.value.elements or ()), fact.value.fill, fact.value.between))


def _as_declared(fact: Fact) -> Fact:
    """What a declaration can say of it: no value, and no length of a sequence."""
    if isinstance(fact, InferenceFact):
        return fact.without_value()
    element = _as_declared(fact.element)
    return MapFact(fact.key, element) if isinstance(fact, MapFact) else type(fact)(element)
