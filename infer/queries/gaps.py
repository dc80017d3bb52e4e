"""What stayed unknown and why, and the sizes that no formula over the inputs can give."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ..constraints.symbols import Role
from ..dims import Cond, Expr, symbols_of
from ..facts import InferenceFact
from ..solver import Scope, Site, Tensor, tensor_of
from ..solving import Solution


@dataclass(frozen=True)
class Gap:
    """One first cause, and the tensors that it leaves without a type, a rank or a dim."""

    cause: str
    tensors: tuple[str, ...]

    def __repr__(self) -> str:
        count = len(self.tensors)
        return f"<Gap of {count} tensor{'s' * (count != 1)}: {self.cause}>"


@dataclass(frozen=True)
class DataSize:
    """A symbol for a size that depends on the values of the inputs."""

    name: str
    node: str
    op_type: str
    bounds: tuple[Cond, ...]


def is_known(tensor: Tensor) -> bool:
    """It has a type, a rank, and dims over input sizes and data-dependent ones."""
    state, store = tensor.state, tensor.engine.store
    if state.container:
        content = state.container.element
        return not isinstance(content, InferenceFact) or bool(content.dtype)
    if not state.dtype or state.dims is None:
        return False
    made_up = [dim for dim in state.dims if isinstance(dim, Expr) and "?" in dim.key]
    return all(store.symbols.role(store.simplify(dim)) < Role.UNKNOWN for dim in made_up)


def gaps(solution: Solution) -> list[Gap]:
    causes: dict[Tensor, str] = {}
    members: dict[str, list[str]] = {}
    for name, tensor in solution.tensors.items():
        if not is_known(tensor):
            site = tensor.producer
            operands = site.operands if site else []
            inherited = [causes[operand] for operand in operands if operand in causes]
            causes[tensor] = inherited[0] if inherited else _cause(tensor, site)
            members.setdefault(causes[tensor], []).append(name)
    return [Gap(cause, tuple(names)) for cause, names in members.items()]


def _cause(tensor: Tensor, site: Site | None) -> str:
    lacking = "element type" if not tensor.dtype else "rank" if tensor.known_rank is None else "shape"
    if site is None:
        return f"the {lacking} of input '{tensor.name}' is not declared, and the graph does not tell it"
    opaque = next((inner for inner in (site, *_inside(site)) if not inner.operator.known), None)
    if opaque:
        return f"no rule for {_operator(opaque)} (node '{opaque.node.name}')"
    return f"{site} does not tell the {lacking} of '{tensor.name}' from what is known of its inputs"


def _inside(site: Site) -> Iterator[Site]:
    for body in (site.bodies or {}).values():
        yield from all_sites(body)


def all_sites(scope: Scope) -> Iterator[Site]:
    for site in scope.sites:
        yield site
        if site.bodies:
            yield from _inside(site)


def _operator(site: Site) -> str:
    return f"{site.node.domain}::{site.op_type}" if site.node.domain else site.op_type


def unknown_operators(solution: Solution) -> list[str]:
    """One warning for each."""
    counts = Counter(_operator(site) for site in all_sites(solution.scope) if not site.operator.known)
    fallback = (
        f"declared shapes stand in for {len(solution.filled)} tensors" if solution.filled else "its outputs are unknown"
    )
    return [f"no rule for operator {name} ({n} node{'s' * (n > 1)}): {fallback}" for name, n in counts.items()]


def data_sizes(solution: Solution) -> list[DataSize]:
    found = []
    live = {id(tensor) for tensor in solution.tensors.values()}
    for name, origin in solution.store.symbols.origins.items():
        tensor = tensor_of(origin)
        if origin.role is Role.DATA and tensor and tensor.producer and id(tensor) in live:
            store, site = tensor.engine.store, tensor.producer
            if name not in store.known.solved:
                own = [e.condition for e in store.log if e.source is site and name in symbols_of(e.condition)]
                current = [c for c in dict.fromkeys(own) if symbols_of(c).isdisjoint(store.known.solved)]
                bounds = tuple(solution.names.condition(condition, store) for condition in current)
                found.append(DataSize(solution.names.name(name), site.node.name, site.op_type, bounds))
    return found
