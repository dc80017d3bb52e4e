"""Looking at other nodes, for what the facts of a node's own inputs cannot hold.

A rule that looks here does not depend on its inputs' facts alone, so its result is not reused for other nodes.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from ..dims import Expr
from ..solver import Site, Tensor, tensor_of
from .registry import RULES

_MAX_STEPS = 8
_MAX_COMPARED = 32
_RECENT_SYMBOLS = 256
_RANDOM = ("Bernoulli", "Dropout", "Multinomial", "Random")


def ancestors(node: Site, tensor: Tensor) -> Iterator[tuple[Site, Tensor]]:
    """A few standard nodes behind a tensor, nearest first, each with its first input, which the next one made."""
    node.scope.engine.repeatable = False
    for _ in range(_MAX_STEPS):
        producer = tensor.producer
        if producer is None or producer.node.domain or not producer.operands:
            return
        tensor = producer.operands[0]
        yield producer, tensor


def recent_peers(node: Site) -> Iterator[Site]:
    """Some other nodes of the same operator and graph whose outputs got a size of their own, the latest first."""
    engine = node.scope.engine
    engine.repeatable = False
    for origin in islice(reversed(engine.store.symbols.origins.values()), _RECENT_SYMBOLS):
        other = tensor.producer if (tensor := tensor_of(origin)) else None
        if other and other is not node and other.operator is node.operator and other.scope is node.scope:
            yield other


def same_value(node: Site, first: Tensor, second: Tensor) -> bool:
    """Whether both come from the same values by the same few operations. False says nothing."""
    node.scope.engine.repeatable = False
    pairs = [(first, second)]
    for compared, (a, b) in enumerate(pairs):
        if a is b or _same_constant(a, b):
            continue
        one, other = a.producer, b.producer
        if compared >= _MAX_COMPARED or one is None or other is None:
            return False
        if not _same_operation(one, other) or one.results.index(a) != other.results.index(b):
            return False
        pairs += zip(one.operands, other.operands)
    return True


def _same_constant(first: Tensor, second: Tensor) -> bool:
    state = first.current()
    if state.elements is None or state.dims is None or state != second.current():
        return False
    return all(isinstance(element, int | float | Expr) for element in state.elements)


def _same_operation(one: Site, other: Site) -> bool:
    """Whether the two give the same results from the same inputs."""
    node = one.node
    if node.domain or ("", node.op_type) not in RULES or node.op_type.startswith(_RANDOM) or node.signature is None:
        return False
    return _operation(one) == _operation(other)


def _operation(site: Site) -> tuple[object, ...]:
    return site.operator, site.op_type, site.node.signature, len(site.operands), len(site.results)
