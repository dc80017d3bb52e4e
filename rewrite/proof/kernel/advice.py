"""What the kernel asks of a strategy. Whatever the answers are, nothing false is proved."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from infer.constraints import Assumed, Store
from infer.dims import Cond
from infer.graph import SourceNode

from ..algebra.space import Space
from ..algebra.terms import Term
from ..semantics import Mode, SymbolicTensor, TensorFacts
from .basis import Obstacle
from .side import Operands, Side


class Attempt(NamedTuple):
    """One way to compare the elements of two tensors."""

    opened: frozenset[SymbolicTensor]
    """The tensors whose definitions are used."""
    mode: Mode
    thorough: bool
    """Sums are joined, and z3 is asked."""
    max_effort: int


class Suspect(NamedTuple):
    """An earlier tensor that a fresh one may equal."""

    tensor: SymbolicTensor
    only_exact: bool = False
    order: Sequence[int] | None = None
    """If given, its axes are first put in this order, and it is then reshaped."""


@dataclass(eq=False)
class OpaqueNode:
    """A node whose elements have no semantics. Another can only equal it by being the same operation."""

    node: SourceNode
    side: Side
    names: MutableMapping[str, SymbolicTensor]
    """What its subgraphs may read."""
    operands: Operands
    results: Sequence[SymbolicTensor] = ()
    body_inputs: Mapping[str, Mapping[str, TensorFacts]] | None = None


class Strategy(Protocol):
    def for_body(self) -> Strategy:
        """One for comparing two subgraphs."""

    def note_tensor(self, name: str, tensor: SymbolicTensor, new: bool) -> None:
        """The name is empty for a tensor that has none in the model."""

    def note_new_side(self) -> None:
        """The tensors that are made from now on belong to the new side."""

    def suspects(self, space: Space, name: str, tensor: SymbolicTensor, new: bool) -> Iterable[Suspect]: ...

    def note_comparison(self, name: str, old: SymbolicTensor, new: SymbolicTensor, problem: str | None) -> None:
        """How the comparison with a suspect ended."""

    def counterparts(self, node: OpaqueNode, candidates: Sequence[OpaqueNode]) -> Iterable[int]:
        """The positions of the candidates that are worth comparing with a node, the best first."""

    def attempts(self, left: SymbolicTensor, right: SymbolicTensor, only_exact: bool) -> Iterable[Attempt]: ...

    def note_failure(self, attempt: Attempt, effort: int) -> None: ...

    def split_by_form(self, space: Space, difference: Term) -> Cond | None:
        """A condition by which to tell cases apart, before z3 is asked."""

    def split_by_value(self, space: Space, attempt: Attempt, difference: Term) -> Cond | None:
        """A condition by which to tell cases apart, when all else has failed."""

    def may_ask_z3(self, question: Hashable) -> bool: ...

    def note_failed_question(self, question: Hashable) -> None: ...

    def may_assume(self, store: Store, condition: Cond, kind: Assumed) -> bool:
        """Whether an assumption is worth what it excludes."""

    def note_hint(self, conditions: Sequence[Cond], values: Sequence[float] = ()) -> None:
        """Sizes, and values of elements, at which a counterexample may be."""

    def mismatch_behind(self, tensors: Iterable[SymbolicTensor]) -> Obstacle | None:
        """The earliest tensor on the way to these that failed to match, which is the likeliest cause."""

    def explain(self, name: str, old: SymbolicTensor, new: SymbolicTensor, problem: str) -> Obstacle:
        """The best account of why two results were not proved equal."""
