"""One node while it is being mended."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from infer.dims import Dim
from infer.solving import Site
from infer.values import AxisMap, axis_map

from ...ir.graph import Node, Value
from ...patch.builder import Builder
from ..factors import Layout
from ..facts import FreedFacts
from ..result import Blocked, Mend
from .shaping import Shaper


@dataclass
class Visit:
    node: Node
    site: Site
    """The same node in the original model, with the old facts."""
    facts: FreedFacts
    made: dict[tuple[Dim, ...], Value]
    builder: Builder | None = None
    mends: list[Mend] = field(default_factory=list)
    layouts: dict[int, Layout] = field(default_factory=dict)
    """Those of its outputs, as far as the mend has worked them out."""

    @property
    def new(self) -> Builder:
        assert self.builder
        return self.builder

    @cached_property
    def shaper(self) -> Shaper:
        return Shaper(self.new, self.facts, self.made)

    @cached_property
    def labels(self) -> AxisMap | None:
        return axis_map(self.site)

    def input(self, position: int) -> Value:
        value = self.node.input(position)
        if value is None:
            raise Blocked("has a setting as an attribute that would have to be computed, which takes a later opset")
        return value

    def layout(self, position: int) -> Layout:
        return self.facts.layout(self.input(position), self.site.operands[position])

    def setting(self, position: int, attribute: str = "") -> list[Dim] | None:
        """A list that is an input or an attribute, with the sizes free. None if it is left out or not known."""
        value = self.node.input(position)
        found = self.node.attr(attribute) if value is None else self.facts.state(value).elements
        return None if found is None or None in found else list(found)

    def note(self, holder: Value | str, before: object, after: object, prefix: str = "") -> None:
        """Records a change for the user."""
        texts = [prefix + (item if isinstance(item, str) else self.facts.show(item)) for item in (before, after)]
        name = holder if isinstance(holder, str) else holder.name
        self.mends.append(Mend(self.node.label, self.node.op_type, name, *texts))
