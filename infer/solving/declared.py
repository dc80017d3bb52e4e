"""Declared outputs and `value_info`: claims that fill gaps, name sizes or get reported, but are not facts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from onnx import ValueInfoProto

from ..constraints.store import Contradiction
from ..constraints.symbols import Role
from ..dims import Dim, eq, parse_dim, symbol
from ..errors import UsageError
from ..facts import Fact, InferenceFact
from ..graph.declarations import PLACEHOLDERS, read_type
from ..solver import MAX_RANK, Halt, Site, Tensor
from .solution import Solution
from .symbol_names import identifier
from .vocabulary import DeclaredVocabulary, NotYet


class FalseDeclaration(Exception):
    """A declaration that was taken to fill a gap contradicts the graph. The analysis starts over without it."""

    def __init__(self, name: str) -> None:
        self.name = name


class DeclarationMismatch(NamedTuple):
    tensor: str
    declared: str
    inferred: str


def _declarations(solution: Solution) -> dict[str, ValueInfoProto]:
    graph = solution.model.graph
    found = {value.name: value for value in graph.value_info}
    for value in graph.output:
        if value.name not in found or value.type.tensor_type.HasField("shape"):
            found[value.name] = value
    return found


def over_known_names(solution: Solution, text: str) -> Dim | None:
    """What a declared dim means, if it is the name of an input's dim or a formula over such names."""
    try:
        return solution.names.declared(text) or parse_dim(text, DeclaredVocabulary(solution.names, ()))
    except (NotYet, UsageError):
        return None


def trust(solution: Solution, values: Iterable[ValueInfoProto]) -> None:
    def meaning(text: str) -> Dim:
        known = over_known_names(solution, text)
        return solution.names.declare(text, Role.ALIAS) if known is None else known

    for value in values:
        if tensor := solution.scope.tensors.get(value.name):
            solution.engine.source = f"the trusted declaration of '{value.name}'"
            solution.state_fact(tensor, read_type(value.type, meaning))


def fill(solution: Solution) -> list[str]:
    """Takes declarations for what is unknown after an unknown operator. Returns the tensors that needed one."""
    sites, engine = solution.scope.sites, solution.engine
    if not any(_is_opaque(site) for site in sites if site.bodies or not site.operator.known):
        return []
    declarations, affected = _declarations(solution), dict[Tensor, None]()
    for site in sites:
        if _is_opaque(site) or any(tensor in affected for tensor in site.operands):
            affected.update(dict.fromkeys(site.results))
    candidates = [t for t in affected if t.name in declarations and t.name not in solution.distrusted]
    filled: dict[str, None] = {}
    # Types and ranks first: with them, the graph may work out dims that a stale declaration has wrong.
    for step in (_fill_kind, _fill_dims):
        for tensor in candidates:
            before = tensor.current()
            engine.source = f"the declaration of '{tensor.name}'"
            claim = read_type(declarations[tensor.name].type, partial(over_known_names, solution))
            try:
                step(solution, tensor, claim)
                if tensor.current() != before:
                    filled[tensor.name] = None
                engine.run()
            except Halt:
                raise
            except Contradiction:
                raise FalseDeclaration(tensor.name) from None
    return list(filled)


def _is_opaque(site: Site) -> bool:
    if site.bodies:
        return any(_is_opaque(inner) for body in site.bodies.values() for inner in body.sites)
    return not site.operator.known


def _fill_kind(solution: Solution, tensor: Tensor, claim: Fact) -> None:
    if not isinstance(claim, InferenceFact):
        if tensor.fact == InferenceFact():
            tensor.has_fact(claim)
    elif not tensor.container:
        tensor.has_type(tensor.dtype or claim.type.dtype)
        if tensor.known_rank is None and claim.rank is not None and claim.rank <= MAX_RANK:
            tensor.has_rank(claim.rank)


def _fill_dims(solution: Solution, tensor: Tensor, claim: Fact) -> None:
    if isinstance(claim, InferenceFact) and claim.dims is not None and tensor.known_rank == claim.rank:
        for axis, claimed in enumerate(claim.dims):
            dim = tensor.dim(axis)
            if claimed is not None and solution.store.symbols.role(dim) is Role.UNKNOWN:
                solution.engine.equate(dim, claimed)


def name_sizes(solution: Solution) -> None:
    """A made-up symbol takes the name that is declared for it, an output's first."""
    symbols, solved = solution.store.symbols, solution.store.known.solved
    if not any(origin.role >= Role.DATA and name not in solved for name, origin in symbols.origins.items()):
        return
    graph, taken = solution.model.graph, set(symbols.origins)
    for value in (*graph.output, *graph.value_info):
        tensor = solution.scope.tensors.get(value.name)
        dims, claims = tensor and tensor.current().dims, value.type.tensor_type.shape.dim
        if not dims or len(dims) != len(claims):
            continue
        for dim, claim in zip(dims, claims):
            origin, name = symbols.origin(dim), claim.dim_param
            usable = name == identifier(name) and name not in taken and name not in PLACEHOLDERS
            if usable and origin and origin.role >= Role.DATA and not origin.declared_as:
                origin.declared_as = name
                taken.add(name)


def mismatches(solution: Solution) -> Iterator[DeclarationMismatch]:
    """The declarations that the graph contradicts, or that fix a size which the graph leaves free."""
    graph, store = solution.model.graph, solution.store
    for value in {value.name: value for value in (*graph.value_info, *graph.output)}.values():
        tensor = solution.scope.tensors.get(value.name)
        claim = read_type(value.type, solution.names.declared)
        if tensor is None or tensor.is_input or not isinstance(claim, InferenceFact):
            continue
        dtype, dims = tensor.dtype, tensor.current().dims
        false = value.name in solution.distrusted or (claim.dtype is not None and dtype not in (0, claim.dtype))
        if claim.dims is not None and dims is not None:
            false |= len(claim.dims) != len(dims) or any(
                claimed is not None and store.symbols.of_inputs(dim) and not store.decide(eq(claimed, dim))
                for claimed, dim in zip(claim.dims, dims)
            )
        if false:
            as_written = read_type(value.type, symbol)
            shown = None if dims is None else [solution.names.dim(dim, store) for dim in dims]
            yield DeclarationMismatch(value.name, str(as_written), str(InferenceFact.of(dtype, shown)))
