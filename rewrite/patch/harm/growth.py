"""What a patch does to the size of a model."""

from __future__ import annotations

from ...errors import Harmful
from ...ir.graph import Node
from ...ir.limits import MAX_REQUIRED_GROWTH, Limits
from ...ir.weighing import constant_bytes_of, freed_bytes, node_bytes, total_bytes
from ...numerics.evaluation import is_computable
from ..patch import Patch


def planned_nodes(patch: Patch) -> list[Node]:
    """The new nodes that work on constants alone, and so will be folded next."""
    planned: dict[Node, None] = {}
    for node in patch.nodes:
        on_constants = node.operands and all(value.stored or value.node in planned for value in node.operands)
        if on_constants and is_computable(node) and None not in map(constant_bytes_of, node.outputs):
            planned[node] = None
    return list(planned)


def check_required_growth(limits: Limits, gained: int) -> None:
    """Raises Harmful if not even a static model may gain so many bytes."""
    if gained > (MAX_REQUIRED_GROWTH if limits.max_growth is None else limits.room):
        enough = -(-(limits.growth + gained) // 10**6)
        raise Harmful(f"fixing it takes {gained:,} bytes", remedy=["--max-growth", f"{enough}MB"])


def growth(patch: Patch) -> int:
    """The bytes that the model gains, once the planned nodes are folded. A constant counts once, whoever reads it."""
    lasting = [node for node in patch.nodes if node not in patch.planned]
    lasting += [inner for node in patch.nodes for body in node.subgraphs for inner in body.find()]
    read = {*(value for node in lasting for value in node.operands), *(new for _, new in patch.replacements)}
    if patch.inlined:
        read.update(patch.taps)
    added = [value for value in read if value.node in patch.planned or (value.stored and not value.is_used)]
    exchanged = [old for old, _ in patch.replacements if old.stored]
    # The output of a new node takes over the name of what it replaces.
    renamed = [(old, new) for old, new in patch.replacements if new.node not in patch.nodes]
    names = sum((len(new.name) - len(old.name)) * len(old.users) for old, new in renamed)
    gained = sum(map(node_bytes, lasting)) + total_bytes(added) + names
    return gained - freed_bytes(set(patch.removed), read) - total_bytes(exchanged)
