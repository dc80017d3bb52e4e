"""Why a figure is not exact."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ..constraints.symbols import Role
from ..dims import Dim, symbols_of
from ..dims.expr import TooManyTerms
from ..errors import FactoidError
from ..solver import Pending, Scope, Site, tensor_of

Accuracy: TypeAlias = Literal["exact", "at most", "at least", "estimate"]


class Uncountable(Exception):
    """Its message says why a node's work or a tensor's bytes have no formula."""


@dataclass
class Caveats:
    """Those of one figure. Each is a node, or the name of a tensor that no node makes, with a reason."""

    left_out: dict[Site | str, str] = field(default_factory=dict)
    bounded: dict[Site | str, str] = field(default_factory=dict)

    @property
    def accuracy(self) -> Accuracy:
        if self.left_out:
            return "estimate" if self.bounded else "at least"
        return "at most" if self.bounded else "exact"

    @contextmanager
    def counting(self, subject: Site | str) -> Iterator[None]:
        """If the block cannot count its subject, that is noted."""
        try:
            yield
        except (Uncountable, FactoidError) as error:
            self.left_out.setdefault(subject, str(error))
        except Pending:
            self.left_out.setdefault(subject, "the rank of one of its tensors is unknown")
        except TooManyTerms:
            self.left_out.setdefault(subject, "its formula is too long")


def settled(dim: Dim, scope: Scope) -> Dim:
    """A dim under all that its graph and those around it know. Raises Uncountable if a size in it is unknown."""
    for around in _outwards(scope):
        dim = around.engine.store.simplify(dim)
    symbols = scope.engine.store.symbols
    for name in sorted(symbols_of(dim)):
        if symbols.precedence(name)[0] is Role.UNKNOWN:
            origin = symbols.origins[name]
            tensor = tensor_of(origin)
            raise Uncountable(f"axis {origin.axis} of '{tensor.name}' is unknown" if tensor else "a dim is unknown")
    return dim


def _outwards(scope: Scope) -> Iterable[Scope]:
    yield scope
    while scope.owner:
        scope = scope.owner.scope
        yield scope
