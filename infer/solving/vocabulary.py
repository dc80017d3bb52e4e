"""What the names in a statement or a question mean."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..constraints.symbols import Role
from ..dims import Dim, symbol
from ..dims.parsing import Names
from ..errors import UsageError
from ..solver import Tensor
from .symbol_names import SymbolNames


def no_such(what: str, name: str, known: Collection[str], others: Collection[str] = ()) -> UsageError:
    """Names the nearest of the known names, or of the `others`; or else all the known ones if they are few."""
    from difflib import get_close_matches

    by_case = [other for other in known if other.casefold() == name.casefold()]
    near = by_case or get_close_matches(name, known, 3) or [other for other in known if name and name in other][:3]
    if near := near or get_close_matches(name.lower(), others, 1):
        return UsageError(f"no {what} is named '{name}'; did you mean {' or '.join(f'{other!r}' for other in near)}?")
    listing = f"; there are: {', '.join(known)}" if 0 < len(known) <= 12 else ""
    return UsageError(f"no {what} is named '{name}'{listing}")


class NotYet(Exception):
    """A text uses a name that has no meaning until the graph is inferred."""


class Vocabulary(Names):
    """The names of one model. With a `new_role`, a name that is not known yet brings in a symbol of that role."""

    def __init__(
        self,
        names: SymbolNames,
        tensors: Mapping[str, Tensor],
        new_role: Role | None = None,
        reserved: Collection[str] = (),
    ) -> None:
        """The `reserved` names have a meaning of the caller's, unless the model has them too."""
        self._names, self._tensors, self._new_role, self._reserved = names, tensors, new_role, reserved
        self.used: dict[str, str] = {}
        """The reserved names that texts have used so far, each with the symbol that holds its place."""
        self.spellings, self.tensors = names.respelled, tensors
        self.places: list[tuple[Tensor, int]] = []
        """The axes that texts have named so far."""

    def size(self, name: str) -> Dim:
        if self._new_role is not None:
            return self._names.declare(name, self._new_role)
        found = self._names.lookup(name)
        if found is None:
            if name in self._tensors:
                raise UsageError(f"'{name}' is a tensor; one of its sizes is written {name}[0]")
            if name in self._reserved:
                return symbol(self.used.setdefault(name, f"#{name}"))
            raise no_such("size", name, self._names.all_names(), self._reserved)
        return found

    def axis(self, tensor: str, axis: int) -> Dim:
        if tensor not in self._tensors:
            raise no_such("tensor", tensor, self._tensors)
        dims = self._tensors[tensor].current().dims
        if dims is None:
            raise UsageError(f"the rank of '{tensor}' is unknown")
        if not -len(dims) <= axis < len(dims):
            raise UsageError(f"'{tensor}' has rank {len(dims)}, and so no axis {axis}")
        self.places.append((self._tensors[tensor], axis % len(dims)))
        return dims[axis]


class DeclaredVocabulary(Names):
    """Only the declared names: a statement that uses no others can be made before any rule runs."""

    def __init__(self, names: SymbolNames, tensors: Collection[str]) -> None:
        self._names, self.spellings, self.tensors = names, names.respelled, tensors

    def size(self, name: str) -> Dim:
        found = self._names.declared(name)
        if found is None:
            raise NotYet
        return found

    def axis(self, tensor: str, axis: int) -> Dim:
        raise NotYet
