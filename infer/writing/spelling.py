"""How dims are spelled in a file: in the names that the model's inputs have, whatever those look like."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property

from onnx import TensorShapeProto, ValueInfoProto

from ..constraints.store import Contradiction, Store
from ..constraints.symbols import Role
from ..dims import Dim, Expr, parse_dim, symbol, symbols_of, text
from ..dims.parsing import Names
from ..errors import FactoidError, UsageError
from ..facts import Fact, InferenceFact
from ..graph.declarations import declared_dims
from ..solving import Solution, solve
from .portable import portable

_IDENTIFIER = re.compile(r"\b[^\W\d]\w*")
_ONE_WORD = re.compile(r"[^\W\d][\w.]*")


class Spelling:
    """Users' code looks an input's dim up by its name, so the name stays unless a statement has fixed the size."""

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self._respelled = solution.names.respelled
        self._originals = {name: declared for declared, name in self._respelled.items()}
        self._kept: dict[str, dict[int, str]] = {}
        """For each input, the names that stay although the size equals another dim, by axis."""
        self._meanings: dict[str, Dim] = {}
        self._names: dict[Dim, str] = {}
        """The name for each dim that equals a named dim of an input."""
        inputs = {tensor.name for tensor in solution.inputs}
        for tensor, fact in solution.stated_facts:
            if tensor in inputs and tensor not in self._kept:
                self._kept[tensor] = self._keep_names(fact)

    def _keep_names(self, fact: Fact) -> dict[int, str]:
        while not isinstance(fact, InferenceFact):
            fact = fact.element
        kept = {}
        for axis, dim in enumerate(fact.shape.dims):
            if isinstance(dim, Expr) and dim.atom and (name := dim.atom.name):
                value, declared = self._solution.store.simplify(dim), self._originals.get(name, name)
                if value is dim:
                    self._meanings[declared], self._names[value] = value, declared
                elif not self._is_replaced(name, declared, value):
                    kept[axis], self._meanings[declared] = declared, value
                    self._names.setdefault(value, declared)
        return kept

    def _is_replaced(self, name: str, declared: str, value: Dim) -> bool:
        """Whether the user has set a size, or it is a number only because of what was stated."""
        solution = self._solution
        if any(entry.kind == "set" and entry.subject in (name, declared) for entry in solution.statements):
            return True
        if not isinstance(value, int) or (not solution.statements and solution.trust == "inputs"):
            return False
        unstated = self._without_statements
        size = unstated.names.declared(declared) if unstated else None
        return unstated is None or size is None or unstated.store.simplify(size) != value

    @cached_property
    def _without_statements(self) -> Solution | None:
        with suppress(Contradiction, FactoidError):
            return solve(self._solution.model, folder=self._solution.folder)
        return None

    def of(self, dim: Expr, store: Store) -> str:
        """`store` is the one that the dim was simplified in."""
        if dim in self._names:
            return self._names[dim]
        plain = text(self._solution.names.dim(portable(dim, store), store))
        return self._in_declared_names(plain) if self._respelled else plain

    def _in_declared_names(self, plain: str) -> str:
        if plain.isidentifier():
            return self._originals.get(plain, plain)

        def as_declared(match: re.Match[str]) -> str:
            declared = self._originals.get(match[0], match[0])
            return declared if _ONE_WORD.fullmatch(declared) else f"({declared})"

        formula = _IDENTIFIER.sub(as_declared, plain)
        if all(_ONE_WORD.fullmatch(declared) and not declared.isidentifier() for declared in self._respelled):
            return formula
        with suppress(UsageError):
            if parse_dim(formula, _Respelled(self._respelled)) == parse_dim(plain):
                return formula
        # The sum of `past` and 1 must not be taken for a size that is named `past + 1`.
        return re.sub(rf"{_IDENTIFIER.pattern}\b(?!\()", r"(\g<0>)", plain)

    def restore_names(self, declared: ValueInfoProto) -> None:
        """Gives the dims of an input, whose facts have been written, the names that stay."""
        kept = self._kept.get(declared.name, {})
        for axis, entry in enumerate(declared_dims(declared.type) if kept else ()):
            if axis in kept:
                entry.dim_param = kept[axis]

    def names_it(self, entry: TensorShapeProto.Dimension, dim: Dim) -> bool:
        """Whether a declared dim has the name of an input's dim that equals this formula."""
        return isinstance(dim, Expr) and self._meanings.get(entry.dim_param) is dim

    def is_readable(self, dim: Dim, input_names: Iterable[str]) -> bool:
        """Whether a dim's spelling has a meaning in a file whose inputs have dims of these names."""
        names, known = self._solution.names, set(input_names)
        if self._solution.store.symbols.role(dim) > Role.UNNAMED:
            return False
        if isinstance(dim, Expr) and self.of(dim, self._solution.store) in known:
            return True
        return all(self._originals.get(name, name) in known for name in map(names.name, symbols_of(dim)))


class _Respelled(Names):
    def __init__(self, identifiers: Mapping[str, str]) -> None:
        self.spellings = self._identifiers = identifiers

    def size(self, name: str) -> Dim:
        return symbol(self._identifiers.get(name, name))
