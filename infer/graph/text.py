"""ONNX's text syntax, read and written alike on every supported release of onnx.

Older parsers take only a plain name for a dim, not `float["2*n"]`, and their printers write any other without quotes.
For those, each such dim passes through onnx under a plain name that stands in for it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar

from onnx import AttributeProto, ModelProto, TensorProto, TensorShapeProto, parser, printer

Message = TypeVar("Message")

_STRING = r'"(?:[^"\\]|\\.)*"'
_STRING_COMMENT_OR_SHAPE = rf'{_STRING}|#.*|(?P<shape>\w\s*\[(?:{_STRING}|[^\]"])*\])'


def parse_text(text: str) -> ModelProto:
    """Raises what onnx's parser raises."""
    model = parser.parse_model(text) if _has_quoted_dims() else _parse_with_stand_ins(text)
    for attribute in _all(AttributeProto, model):
        # An older parser reads `alpha: float = 2`, which its printer writes, as both a float and an int.
        if attribute.type == AttributeProto.FLOAT:
            attribute.ClearField("i")
    return model


def _parse_with_stand_ins(text: str) -> ModelProto:
    prefix = _unused_prefix(text)
    originals: dict[str, str] = {}

    def stand_in(quoted: re.Match[str]) -> str:
        name = f"{prefix}{len(originals)}"
        originals[name] = re.sub(r"\\(.)", r"\1", quoted[0][1:-1])
        return name

    def unquote_shape(found: re.Match[str]) -> str:
        return re.sub(_STRING, stand_in, found[0]) if found["shape"] else found[0]

    model = parser.parse_model(re.sub(_STRING_COMMENT_OR_SHAPE, unquote_shape, text))
    for dim in _all(TensorShapeProto.Dimension, model):
        if dim.dim_param in originals:
            dim.dim_param = originals[dim.dim_param]
    return model


def to_text(model: ModelProto) -> str:
    text = printer.to_text(model)
    if _has_quoted_dims():
        return text
    prefix = _unused_prefix(text)
    originals: list[str] = []
    copy = ModelProto()
    copy.CopyFrom(model)
    for dim in _all(TensorShapeProto.Dimension, copy):
        if dim.dim_param and not re.fullmatch(r"[A-Za-z_]\w*", dim.dim_param, re.ASCII):
            originals.append(dim.dim_param)
            dim.dim_param = f"{prefix}{len(originals) - 1}"

    def quoted(stand_in: re.Match[str]) -> str:
        escaped = re.sub(r'["\\]', r"\\\g<0>", originals[int(stand_in[1])])
        return f'"{escaped}"'

    return re.sub(rf"{prefix}(\d+)", quoted, printer.to_text(copy)) if originals else text


@cache
def _has_quoted_dims() -> bool:
    try:
        parser.parse_graph('g (float["n + 1"] x) => (x) {}')
    except parser.ParseError:
        return False
    return True


def _unused_prefix(text: str) -> str:
    prefix = "quoted_dim"
    while prefix in text:
        prefix += "_"
    return prefix


def _all(kind: type[Message], message: Any) -> Iterator[Message]:
    """The parts of this kind that a protobuf message has, at any depth."""
    if isinstance(message, kind):
        yield message
    if not isinstance(message, TensorProto):
        for field, value in message.ListFields():
            if field.message_type is not None:
                parts = [value] if hasattr(value, "ListFields") else value
                for part in parts:
                    yield from _all(kind, part)
