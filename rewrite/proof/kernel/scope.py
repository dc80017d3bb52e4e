"""The state of a proof within one graph."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Mapping, MutableMapping, Sequence
from typing import TypeAlias

from onnx import GraphProto

from infer.constraints import Store
from infer.dims import Cond
from infer.graph import SourceNode

from ..algebra.numeric import MAX_GRID
from ..algebra.space import Space
from ..semantics import Risk, SymbolicTensor
from .advice import OpaqueNode, Strategy
from .basis import Basis, Obstacle
from .pool import Pool
from .premises import Stated, with_own_symbols
from .side import Side

Names: TypeAlias = MutableMapping[str, SymbolicTensor]

AddGraph: TypeAlias = "Callable[[ProofScope, GraphProto, Side, Names], list[SymbolicTensor]]"
"""`walk.add_graph`, for the code that it calls on nodes with subgraphs."""


class ProofScope:
    """Its store holds whenever the old side runs under the premises."""

    def __init__(self, store: Store, strategy: Strategy, basis: Basis, pool: Pool) -> None:
        self.store, self.strategy, self.basis, self.pool = store, strategy, basis, pool
        self.obstacles: list[Obstacle] = []
        """Why the new side may fail where the old one runs."""
        self.opaque: ChainMap[Hashable, Sequence[OpaqueNode]] = ChainMap()
        """The nodes of the old side, by their operation."""
        self.risks: list[Risk] = []
        """Those that the old side takes."""
        self.known_to_run: set[Hashable] = set()
        self.stated: Mapping[str, Sequence[Stated]] = {}
        self.has_gaps = False
        """A shape was left open that more knowledge of the sizes might settle."""
        self.open_case: Cond | None = None
        """The first condition that a rank depended on, and that was not decided."""
        self.open_test: str | None = None
        """The condition of the first new If that has no counterpart, or else of the first old one."""
        self.has_loops = False
        self.undrawn: list[OpaqueNode] = []
        """The old random nodes of this very graph whose numbers no new node has taken."""
        self._space: Space | None = None

    @classmethod
    def start(
        cls, store: Store, strategy: Strategy, basis: Basis | None = None, max_elements: int = MAX_GRID
    ) -> ProofScope:
        """It leaves `store` and its symbols as they are."""
        basis = basis or Basis()
        return cls(with_own_symbols(store), strategy, basis, Pool(basis, max_elements))

    def inner(self, basis: Basis | None = None) -> ProofScope:
        """For a subgraph: what is learned inside stays there."""
        basis = basis or self.basis
        pool = Pool(basis, self.pool.max_elements, self.pool)
        scope = ProofScope(self.store.fork(), self.strategy.for_body(), basis, pool)
        scope.opaque, scope.risks = self.opaque.new_child(), list(self.risks)
        scope.known_to_run = set(self.known_to_run)
        return scope

    @property
    def space(self) -> Space:
        if self._space is None or self._space.store.view is not self.store.view:
            self._space = Space(self.store.fork())
        return self._space

    def draw(self, old: OpaqueNode) -> None:
        """A new node takes the random numbers of an old one, which runs exactly as often."""
        self.undrawn.remove(old)
        self.basis.pairs_random = True

    def object_to(self, node: SourceNode, side: Side, problem: str) -> None:
        """A node of the old side needs no proof."""
        if side.new:
            self.obstacles.append(Obstacle(f"{node} {problem}", tuple(filter(None, node.outputs))))
