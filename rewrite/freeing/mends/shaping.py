"""The nodes that mends are made of: sizes read at run time, and Reshapes and Expands that take any size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from onnx import TensorProto

from infer.dims import Dim, Expr, product, symbols_of
from infer.dims.forms import Atom, exact_quotient, from_atom

from ...ir.graph import Value
from ...patch.builder import Builder
from ..factors import Factor, Factors, Layout, dims_of, flat, new_length, without
from ..facts import FreedFacts
from ..result import Blocked

_RESHAPE_ALLOWS_ZERO = 14


class Shaper:
    """Builds the nodes of one patch. `made` holds the sizes that earlier patches have computed."""

    def __init__(self, new: Builder, facts: FreedFacts, made: dict[tuple[Dim, ...], Value]) -> None:
        self.new, self._facts, self._made = new, facts, made

    def vector(self, dims: Sequence[Dim]) -> Value:
        """An int64 tensor that holds these dims."""
        key = tuple(map(self._facts.store.simplify, dims))
        if all(isinstance(dim, int) for dim in key):
            return self.new.constant(key, TensorProto.INT64)  # type: ignore[arg-type]
        if key not in self._made or not self._is_there(self._made[key]):
            self._made[key] = self._size(key[0]) if len(key) == 1 else self._joined(key)
        return self._made[key]

    def _is_there(self, value: Value) -> bool:
        return value.node is None or value.node.live or value.node in self.new.nodes

    def _joined(self, dims: tuple[Dim, ...]) -> Value:
        parts = []
        for are_numbers, items in groupby(dims, lambda dim: isinstance(dim, int)):
            run = list(items)
            parts += [self.vector(run)] if are_numbers else [self.vector([dim]) for dim in run]
        return self.new.Concat(*parts, axis=0)

    def _holders(self) -> Iterator[tuple[Dim, Value, int]]:
        seen = set()
        for dim, value, axis in self._facts.holders:
            if dim not in seen and self._is_there(value):
                seen.add(dim)
                yield self._facts.store.simplify(dim), value, axis

    def _size(self, dim: Dim) -> Value:
        """It is read from a tensor that has it, or else computed from such sizes."""
        new, holders = self.new, [holder for holder in self._holders() if isinstance(holder[0], Expr)]
        for held, value, axis in holders:
            if held == dim:
                return new.Gather(new.Shape(value), [axis])
        for held, _, _ in holders:
            if (quotient := exact_quotient(dim, held)) is not None:
                return new.Mul(self.vector([held]), self.vector([quotient]))
        for held, _, _ in holders:
            if isinstance(divisor := exact_quotient(held, dim), int):
                return new.Div(self.vector([held]), [divisor])
            if isinstance(dim - held, int):
                return new.Add(self.vector([held]), [dim - held])
        assert isinstance(dim, Expr)
        (monomial, times), rest = dim.terms[0], dim - dim.terms[0][1] * product(map(from_atom, dim.terms[0][0]))
        if rest != 0:
            return new.Add(self.vector([dim - rest]), self.vector([rest]))
        if len(monomial) > 1 or times != 1:
            first = from_atom(monomial[0])
            return new.Mul(self.vector([first]), self.vector([times * product(map(from_atom, monomial[1:]))]))
        return self._floor(monomial[0])

    def _floor(self, atom: Atom) -> Value:
        """ONNX divides towards 0, which is the floor of what is not negative."""
        if atom.kind != "floor" or not atom.nonneg:
            raise Blocked(f"needs the size {self._facts.show(from_atom(atom))}, which no earlier tensor has")
        return self.new.Div(*[self.vector([part]) for part in atom.args])

    def target(self, have: Sequence[Dim], want: Sequence[Dim]) -> list[Dim]:
        """A Reshape's target, with 0 and -1 where that makes it a constant."""
        simplify, symbols = self._facts.store.simplify, self._facts.store.symbols
        have, want = list(map(simplify, have)), list(map(simplify, want))
        copied = [isinstance(dim, Expr) and have[axis : axis + 1] == [dim] for axis, dim in enumerate(want)]
        entries = [0 if is_copied else dim for is_copied, dim in zip(copied, want)]
        computed = [axis for axis, entry in enumerate(entries) if isinstance(entry, Expr)]
        may_be_empty = 0 in want or any(symbols_of(dim) & symbols.may_be_empty for dim in want)
        # Where a size must be a multiple of something, -1 would let another size make up for it.
        if len(computed) == 1 and not may_be_empty and product(have) == product(want):
            entries[computed[0]] = -1
        return entries

    def reshaped(self, x: Value, have: Sequence[Dim], want: Sequence[Dim]) -> Value:
        if list(have) == list(want):
            return x
        if any(dim == 0 and have[axis : axis + 1] != [0] for axis, dim in enumerate(want)):
            if self._facts.graph.model.opset < _RESHAPE_ALLOWS_ZERO:
                raise Blocked("gives an empty tensor, which a Reshape of this opset cannot make")
            return self.new.Reshape(x, self.vector(want), allowzero=1)
        return self.new.Reshape(x, self.vector(self.target(have, want)))

    def expanded(self, x: Value, have: Sequence[Dim], want: Sequence[Dim]) -> Value:
        if list(have) == list(want):
            return x
        return self.new.Expand(x, self.vector([1 if own == dim else dim for own, dim in zip(have, want)]))

    def rearranged(self, x: Value, have: Layout, want: Layout) -> Value:
        """The same elements of each sample in another layout. A factor that was 1 may have changed its place."""
        before, after, dims = flat(have), flat(want), dims_of(have)
        if before != after and (moved := _moved_factor(have, want)):
            outer, inner = _around(before, moved)
            if outer != 1:
                x = self.new.Transpose(self.reshaped(x, dims, [outer, moved.new, inner]), perm=[1, 0, 2])
                dims = [moved.new, outer, inner]
            outer, inner = _around(after, moved)
            if outer != 1:
                x = self.new.Transpose(self.reshaped(x, dims, [moved.new, outer, inner]), perm=[1, 0, 2])
                dims = [outer, moved.new, inner]
        return self.reshaped(x, dims, dims_of(want))


def _moved_factor(have: Layout, want: Layout) -> Factor | None:
    """The one that was 1 and has other factors ahead of it in the second layout."""
    before, after = flat(have), flat(want)
    moved = [own for own in before if own.is_hidden and own in after and _around(before, own) != _around(after, own)]
    alone = [own for own in moved if len(moved) == 1 or flat(without(have, own)) == flat(without(want, own))]
    if moved and not alone:
        raise Blocked("would have to move two sizes at once")
    return alone[0] if alone else None


def _around(factors: Factors, factor: Factor) -> tuple[Dim, Dim]:
    at = factors.index(factor)
    return new_length(factors[:at]), new_length(factors[at + 1 :])
