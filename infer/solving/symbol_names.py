"""The names by which symbols are shown and typed. Every one is an identifier, so every formula is an expression."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections import Counter

from ..constraints.alignment import Alignment
from ..constraints.store import Store
from ..constraints.symbols import Origin, Role, Symbols
from ..dims import Cond, Condition, Dim, Expr, substitute, substitute_in, symbol
from ..dims.conditions import compare
from ..dims.evaluation import map_comparisons, rebuild
from ..dims.expr import Atom, from_atom, product
from ..solver import tensor_of

_RESERVED = {"min", "max", "broadcast"}


def identifier(text: str) -> str:
    """`batch size` gives `batch_size`, and `past + 1` gives `past_plus_1`."""
    name = (text if text.isascii() else unicodedata.normalize("NFKC", text)).strip()
    if not name.isidentifier():
        name = name.replace("+", " plus ").replace("*", " times ").replace(" - ", " minus ")
        name = "_".join("".join(c for c in word if f"_{c}".isidentifier()) for word in re.findall(r"\w+", name))
        name = name if name.isidentifier() else f"size_{name}".rstrip("_")
    return f"{name}_" if keyword.iskeyword(name) or name in _RESERVED else name


class SymbolNames:
    """Turns the solver's dims into the ones that people see, and names back into the solver's symbols."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self.respelled: dict[str, str] = {}
        """The identifier of each declared name that is not one."""
        self._aliases: list[str] = []
        self._shown: dict[str, Expr] = {}
        self._meant: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._named_up_to = 0

    def declare(self, text: str, role: Role, avoid: frozenset[str] = frozenset()) -> Expr:
        """The symbol for a name as the model or the user spells it."""
        name = self.respell(text, avoid)
        if role is Role.ALIAS:
            self._aliases.append(name)
        return self._symbols.declare(name, role)

    def respell(self, text: str, avoid: frozenset[str] = frozenset()) -> str:
        """The identifier for a name. A new one keeps clear of `avoid`."""
        name = self.respelled.get(text) or identifier(text)
        if name != text and text not in self.respelled:
            name = self.respelled[text] = self._unused(name, avoid.union(self.respelled.values()))
        return name

    def declared(self, text: str) -> Expr | None:
        name = self.respelled.get(text, text)
        return symbol(name) if name in self._symbols.origins and not name.startswith("?") else None

    def lookup(self, text: str) -> Expr | None:
        self._name_new_symbols()
        return symbol(self._meant[text]) if text in self._meant else self.declared(text)

    def all_names(self) -> list[str]:
        self._name_new_symbols()
        return [*[name for name in self._symbols.origins if not name.startswith("?")], *self._meant]

    def name(self, internal: str) -> str:
        return str(self.renamed(symbol(internal)))

    def renamed(self, dim: Dim) -> Dim:
        if isinstance(dim, Expr) and "?" in dim.key:
            self._name_all(dim.symbols)
            return substitute(dim, self._shown)
        return dim

    def dim(self, dim: Dim, store: Store | None = None) -> Dim:
        """As it is shown. `store` is the one it was simplified in."""
        return self.renamed(_spread(dim, store.known.alignments) if store and store.known.alignments else dim)

    @staticmethod
    def spread(condition: Cond, store: Store) -> Cond:
        alignments = store.known.alignments
        return map_comparisons(condition, lambda part: compare(part.relation, _spread(part.expr, alignments)))

    def condition(self, condition: Cond, store: Store | None = None) -> Cond:
        condition = self.spread(condition, store) if store else condition
        if isinstance(condition, Condition):
            self._name_all(condition.symbols)
        return substitute_in(condition, self._shown)

    def _name_all(self, names: frozenset[str]) -> None:
        self._name_new_symbols()
        for name in sorted(names.difference(self._shown), key=self._symbols.precedence):
            if name.startswith("?"):
                self._give_name(name, self._symbols.origins[name])

    def _name_new_symbols(self) -> None:
        """In the order they were made, so that a name does not depend on which fact is asked for first."""
        origins = self._symbols.origins
        if self._named_up_to < len(origins):
            for name, origin in list(origins.items())[self._named_up_to :]:
                tensor = tensor_of(origin)
                if tensor and name not in self._shown and name not in tensor.engine.store.known.solved:
                    self._give_name(name, origin)
            self._named_up_to = len(origins)

    def _give_name(self, internal: str, origin: Origin) -> None:
        tensor, name = tensor_of(origin), origin.hint
        if tensor and origin.role is Role.UNNAMED:
            solved = tensor.engine.store.known.solved
            alias = next((n for n in self._aliases if solved.get(n) == symbol(internal) and n not in self._meant), None)
            if alias:
                self._shown[internal], self._meant[alias] = symbol(alias), internal
                return
        if origin.role is Role.UNNAMED and tensor:
            usable = name and self._unused(name) == name and internal not in tensor.engine.store.known.solved
            name = name if usable else identifier(f"{tensor.name}_{origin.axis}")
        elif not (name := origin.declared_as):
            stem = tensor.producer.op_type.lower() if tensor and tensor.producer and origin.role is Role.DATA else "unk"
            name = identifier(f"{stem}_{self._counts[stem]}")
            self._counts[stem] += 1
        name = self._unused(name)
        self._shown[internal], self._meant[name] = symbol(name), internal

    def _unused(self, name: str, avoid: frozenset[str] = frozenset()) -> str:
        candidate, number = name, 1
        while candidate in self._symbols.origins or candidate in self._meant or candidate in avoid:
            number += 1
            candidate = f"{name}_{number}"
        return candidate


def _spread(dim: Dim, alignments: dict[str, Alignment]) -> Dim:
    """Undoes alignment where a coefficient allows: `2*(h // 32)` reads `h // 16`, and `32*(h // 32)` reads `h`."""
    if isinstance(dim, int) or dim.symbols.isdisjoint(alignments):
        return dim
    bases = {aligned.base: aligned for aligned in alignments.values()}

    def inside(atom: Atom) -> Dim:
        if atom.name or from_atom(atom) in bases:
            return from_atom(atom)
        test = True if atom.test is None else atom.test
        return rebuild(atom, [_spread(arg, alignments) for arg in atom.args], test)

    total: Dim = dim.const
    for monomial, c in dim.terms:
        parts: list[Dim] = [inside(atom) for atom in monomial]
        shares = {index: 1 for index, atom in enumerate(monomial) if from_atom(atom) in bases}
        growing = True
        while growing:
            growing = False
            for index, share in shares.items():
                aligned = bases[from_atom(monomial[index])]
                for step in range(2, min(aligned.period // share, abs(c)) + 1):
                    if c % step == 0 and (wider := aligned.spread(share * step)) is not None:
                        parts[index], shares[index], c, growing = wider, share * step, c // step, True
                        break
        total += c * product(parts)
    return total
