"""The input contract that a rewrite stores in a model, and the statements that it makes when it is read."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from onnx import GraphProto, ModelProto

from ..errors import ModelError
from ..facts import type_name
from ..facts.values import BETWEEN
from ..graph.files import remove_metadata, set_metadata
from .statements import Axis, SizeAxes, Statement, Trust
from .symbol_names import identifier

CONTRACT_KEY = "factoid.contract"
OWN_CONTRACT = "the model's contract"

_LISTS = ("requires", "assumes", "stated")
_RANGE = "range"
_TRUST: dict[str, Trust] = {"trust=all": "all", "trust=outputs": "outputs"}


@dataclass(frozen=True)
class Contract:
    """The runs for which a rewritten model gives what the original gave, in factoid's syntax."""

    requires: tuple[str, ...] = ()
    """Given the rest, the original fails outside these. The rewritten model may not."""
    assumes: tuple[str, ...] = ()
    """The degenerate runs that the solver set aside, and what the user said of the sizes."""
    stated: tuple[str, ...] = ()
    """What the user said of inputs and other tensors, as `NAME=FACT`."""
    sizes: SizeAxes = field(default_factory=dict, hash=False)
    """The axes that the names in those stand for. A name may not outlast a rewrite, but an input's axis does."""

    def __bool__(self) -> bool:
        return bool(self.requires or self.assumes or self.stated)

    def as_json(self) -> dict[str, list[str]]:
        return {key: list(getattr(self, key)) for key in _LISTS}

    def stored_text(self) -> str:
        """A range is stored as an object, so that a release which cannot parse it refuses the whole contract."""
        stated = [{_RANGE: text} if BETWEEN in text else text for text in self.stated]
        return json.dumps({**self.as_json(), "stated": stated, "sizes": self.sizes})

    @property
    def trust(self) -> Trust:
        return next((level for text, level in _TRUST.items() if text in self.stated), "inputs")

    def statements(self, model: ModelProto, others: Sequence[Statement], origin: str) -> list[Statement]:
        """What it says about `model`, of which the `others` are stated too. Facts of absent tensors are left out."""
        replaced = {other.subject for other in others if other.kind == "input"}
        facts = list(self._facts(model.graph))
        # An input that was specialised can be fed, so its default does not stand for it.
        found = as_free_inputs(model, {name for name, _ in facts} - replaced)
        found += [Statement("fact", name, text, origin, self.sizes) for name, text in facts]
        conditions = [*self._equal_axes(replaced), *self.assumes]
        found += [Statement("assume", "", text, origin, self.sizes) for text in conditions if text != "True"]
        return found + [Statement("require", "", text, origin, self.sizes) for text in self.requires]

    def _facts(self, graph: GraphProto) -> Iterator[tuple[str, str]]:
        """Both a name and a fact may hold an equals sign, so the graph's names tell where to cut."""
        if not self.stated:
            return
        names = {value.name for value in graph.input} | {tensor.name for tensor in graph.initializer}
        names.update(name for node in graph.node for name in node.output)
        for text in self.stated:
            cuts = [at for at, sign in enumerate(text) if sign == "=" and text[:at] in names]
            if cuts and text not in _TRUST:
                yield text[: cuts[-1]], text[cuts[-1] + 1 :]

    def _equal_axes(self, replaced: Collection[str]) -> Iterator[str]:
        """The axes of one name stay equal, even if the declaration that said so is replaced."""
        for axes in self.sizes.values():
            for (first, first_axis), (second, second_axis) in combinations(axes, 2):
                if first in replaced or second in replaced:
                    yield f"{first}[{first_axis}] == {second}[{second_axis}]"


def overridable(model: ModelProto) -> list[str]:
    """The inputs that have an initializer. From IR version 4 on, that is only a default."""
    stored = {tensor.name for tensor in model.graph.initializer} if model.ir_version >= 4 else set()
    return [value.name for value in model.graph.input if value.name in stored]


def as_free_inputs(model: ModelProto, names: Collection[str]) -> list[Statement]:
    """Statements by which those of these inputs that have a default may be fed any value."""
    if not names:
        return []
    free = set(overridable(model)).intersection(names)
    defaults = [tensor for tensor in model.graph.initializer if tensor.name in free]
    return [Statement("input", tensor.name, type_name(tensor.data_type), implied=True) for tensor in defaults]


def recorded_contract(model: ModelProto) -> Contract:
    """What an earlier rewrite left in a model's metadata."""
    text = next((entry.value for entry in model.metadata_props if entry.key == CONTRACT_KEY), None)
    if text is None:
        return Contract()
    try:
        data = json.loads(text)
        requires, assumes, stated = (_texts(data.get(key, [])) for key in _LISTS)
        if "sizes" not in data:
            return Contract(requires, assumes, stated, _declared_axes(model.graph))
        sizes = {name: tuple(map(_axis, axes)) for name, axes in data["sizes"].items()}
        return Contract(requires, assumes, stated, sizes)
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise ModelError(f"the metadata entry {CONTRACT_KEY} is not a contract that factoid wrote") from None


def store_contract(model: ModelProto, contract: Contract) -> None:
    """In the place of any earlier one."""
    remove_contract(model)
    if contract:
        set_metadata(model, CONTRACT_KEY, contract.stored_text())


def remove_contract(model: ModelProto) -> None:
    remove_metadata(model, CONTRACT_KEY)


def _texts(data: Any) -> tuple[str, ...]:
    if not isinstance(data, list):
        raise TypeError("not a list")
    texts: tuple[Any, ...] = tuple(item.get(_RANGE) if isinstance(item, dict) else item for item in data)
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("not a list of strings")
    return texts


def _axis(data: Any) -> Axis:
    tensor, axis = data
    if not isinstance(tensor, str) or type(axis) is not int or axis < 0:
        raise TypeError("not a tensor's name and an axis")
    return tensor, axis


def _declared_axes(graph: GraphProto) -> SizeAxes:
    """A contract that lists no sizes uses the names that the inputs declare."""
    sizes: dict[str, tuple[Axis, ...]] = {}
    for value in graph.input:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if any(map(str.isalpha, dim.dim_param)):
                sizes[dim.dim_param] = (*sizes.get(dim.dim_param, ()), (value.name, axis))
    return {identifier(name): axes for name, axes in sizes.items()} | sizes
