"""`cost`, as a function."""

from __future__ import annotations

from typing import Unpack

from infer.costing import Cost, cost_of

from .questions import Analyzable, Statements, infer

__all__ = ["Cost", "cost"]


def cost(model: Analyzable, *, depth: int | None = None, **statements: Unpack[Statements]) -> Cost:
    """Multiply-adds, stored weights and peak memory, as formulas over the input sizes. `sizes` makes numbers of them.

    `depth` is how many parts of a node's name make its module. By default it is the least at which no module that has
    parts does more than half of the work.
    """
    return cost_of(infer(model, **statements).solution, depth)
