"""Sizes that are frozen although the model runs at other values of them, and so gives outputs of the wrong shape."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..dims import Dim, Expr, minimum, ne, symbol, symbols_of
from ..explain.constants import StoredSize
from ..explain.why import constants_behind_dim
from ..facts import InferenceFact
from ..graph.declarations import read_type
from ..solver import Tensor
from ..solving import Solution
from .findings import Diagnosis, blame
from .frozen import by_constant
from .remedies import Remedies
from .sizes import witness


class FrozenAxis(NamedTuple):
    """An axis that should have an input's size, and has a number from a constant."""

    size: str
    tensor: Tensor
    number: int
    constant: StoredSize
    sizes: dict[str, int]
    """Input sizes at which the two differ."""


def frozen_outputs(solution: Solution, batch: Collection[str]) -> Iterator[FrozenAxis]:
    for value in solution.model.graph.output:
        tensor = solution.scope[value.name]
        dims, claim = tensor.current().dims or (), read_type(value.type, solution.names.declared)
        claimed = claim.dims if isinstance(claim, InferenceFact) and claim.rank == len(dims) else None
        found = [_frozen_axis(solution, tensor, axis, size) for axis, size in enumerate(claimed or ())]
        # A declaration such as `[1, n]` says that the one row is meant.
        if not claimed or claimed[0] is None or all(isinstance(size, int) for size in claimed):
            found.append(folded_batch(solution, tensor, batch))
        yield from filter(None, found)


def folded_batch(solution: Solution, tensor: Tensor, batch: Collection[str]) -> FrozenAxis | None:
    """If a constant has made the first dim 1, and so pushed the batch into another, as in `[1, 2*batch]`."""
    dims = tensor.current().dims or ()
    for name in batch:
        size = solution.store.simplify(symbol(name))
        if dims[:1] == (1,) and size not in dims and any(symbols_of(size) & symbols_of(dim) for dim in dims):
            return _frozen_axis(solution, tensor, 0, symbol(name))
    return None


def _frozen_axis(solution: Solution, tensor: Tensor, axis: int, claimed: Dim | None) -> FrozenAxis | None:
    if not isinstance(claimed, Expr) or not (claimed.atom and claimed.atom.name):
        return None
    size, dim = solution.store.simplify(claimed), tensor.dims[axis]
    arguments = dim.atom.args if isinstance(dim, Expr) and dim.atom else ()
    number = next((arg for arg in arguments if isinstance(arg, int) and dim == minimum(size, arg)), dim)
    if not isinstance(number, int) or (sizes := witness(solution, ne(size, dim))) is None:
        return None
    for constant in constants_behind_dim(solution, tensor, axis):
        # If the size never reached that node, it is the declaration that is wrong.
        given = constant.reader.operands[0].current().dims or ()
        if constant.by_elements and any(symbols_of(size) & symbols_of(other) for other in given):
            return FrozenAxis(claimed.atom.name, tensor, number, constant, sizes)
    return None


def frozen_finding(solution: Solution, axis: FrozenAxis, effect: str, remedies: Remedies) -> Diagnosis:
    name = solution.names.name(axis.size)
    message = f"{name} is declared free but frozen at {axis.number}{by_constant(axis.constant)}; {effect}"
    blamed = blame(axis.constant.reader, axis.constant)
    return Diagnosis("frozen-size", name, message, **blamed, sizes=axis.sizes, remedy=remedies.free([axis.size]))
