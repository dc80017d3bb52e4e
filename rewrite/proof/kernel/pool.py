"""The tensors of both sides in one pool, in which what is known to be equal is one object."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable, Sequence
from math import prod
from pathlib import Path

from onnx import SparseTensorProto, TensorProto

from infer.constraints import check_time
from infer.dims import Dim
from infer.facts import type_number
from infer.graph import absent_identity, data_file, map_array, release_mapped_pages

from ..algebra.numeric import MAX_GRID, Array
from ..algebra.space import Space
from ..semantics import SymbolicTensor, TensorFacts
from . import constants
from .basis import Basis, Grade


class Pool:
    def __init__(self, basis: Basis, max_elements: int = MAX_GRID, outer: Pool | None = None) -> None:
        """A constant of more than `max_elements` is not computed. The pool of a subgraph also holds the `outer` one."""
        self._basis, self.max_elements = basis, max_elements
        self.results: ChainMap[Hashable, Sequence[SymbolicTensor]] = outer.results.new_child() if outer else ChainMap()
        """By what makes them: a node on its operands, or a constant's content."""
        self._members: ChainMap[SymbolicTensor, None] = outer._members.new_child() if outer else ChainMap()

    def __contains__(self, tensor: SymbolicTensor) -> bool:
        """A tensor of another subgraph is no member: its facts hold only where that subgraph runs."""
        return tensor in self._members

    def admit(self, tensor: SymbolicTensor) -> None:
        """Every node passes here, so it is also the place to keep a proof within its time and memory."""
        self._members[tensor] = None
        check_time()
        release_mapped_pages()

    def interned(self, key: Hashable, tensor: SymbolicTensor) -> SymbolicTensor:
        [found] = self.results.setdefault(key, [tensor])
        if (found.magnitude is None) != (tensor.magnitude is None):
            self._basis.weaken(Grade.ROUNDED, tensor.dtype)
        return found

    def add_array(self, name: str, array: Array, dtype: int = 0) -> SymbolicTensor:
        dtype = dtype or type_number(array.dtype)
        return self.interned(constants.digest(array), constants.constant(name, array, dtype))

    def add_sizes(self, space: Space, dims: Sequence[Dim]) -> SymbolicTensor:
        facts = TensorFacts(TensorProto.INT64, (len(dims),), tuple(dims))
        return self.folded(space, SymbolicTensor("sizes", facts.simplified(space)))

    def add_stored(self, name: str, stored: TensorProto, folder: Path | None) -> SymbolicTensor:
        unread = SymbolicTensor(name, TensorFacts(stored.data_type, tuple(stored.dims)))
        if self.max_elements < MAX_GRID and prod(stored.dims) > self.max_elements:
            return unread
        if stored.data_location != TensorProto.EXTERNAL:
            return self.add_array(name, map_array(stored, folder), stored.data_type)
        if (file := data_file(stored, folder)) is None:
            self._basis.has_absent_weights = True
            return self.interned(absent_identity(name, stored), unread)
        # Two models that name the same bytes of one file need them hashed only once.
        place = file, absent_identity(name, stored)
        if place not in self.results:
            self.results[place] = [self.add_array(name, map_array(stored, folder), stored.data_type)]
            release_mapped_pages()
        return self.results[place][0]

    def add_sparse(self, name: str, sparse: SparseTensorProto) -> SymbolicTensor:
        in_a_file = sparse.values.external_data or sparse.indices.external_data
        tensor = SymbolicTensor(name, TensorFacts(sparse.values.data_type, tuple(sparse.dims)))
        return tensor if in_a_file else self.interned(sparse.SerializeToString(), tensor)

    def folded(self, space: Space, tensor: SymbolicTensor) -> SymbolicTensor:
        """A tensor whose elements are all known is identified by them, and not by how it was computed."""
        if tensor.listed is not None:
            if (array := constants.listed_array(tensor.facts)) is not None:
                return self.add_array(tensor.name, array)
            return self.interned(tensor.facts, SymbolicTensor(tensor.name, tensor.facts))
        if tensor.element is None or any(source.array is None for source in tensor.inputs):
            return tensor
        result = constants.computed(space, tensor, self.max_elements)
        if result is None or result.array is None:
            return tensor
        return self.interned(constants.digest(result.array), result)
