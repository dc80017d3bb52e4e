"""Normalizations, and operators that were renamed."""

from __future__ import annotations

from ...errors import Skipped
from ...ir.graph import Value
from ..builder import ConvertingBuilder
from ..forms import NodeForm
from ..history import upward


@upward(9, "BatchNormalization")
def drop_spatial(form: NodeForm, new: ConvertingBuilder) -> None:
    if not form.take("spatial"):
        raise Skipped("it has spatial=0")


@upward(14, "BatchNormalization")
def state_training(form: NodeForm, new: ConvertingBuilder) -> None:
    if len(form.outputs) > 1:
        raise Skipped("it is in training mode, whose outputs differ before and from opset 14")


@upward(11, "Scatter")
def scatter_as_scatter_elements(form: NodeForm, new: ConvertingBuilder) -> list[Value | None]:
    return new.emit(form.copy(op_type="ScatterElements", opset=11))
