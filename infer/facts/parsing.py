"""Reading a fact as people type it: `float32[batch, 3, ?, ...]`, `1x3x224x224`, `int64[2] = [n, 3]`."""

from __future__ import annotations

import ast
import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

import numpy as np

from ..dims import Dim, Expr, parse_condition, parse_dim
from ..dims.parsing import Names
from ..errors import ParseError, UsageError
from .lattice import Element
from .shapes import ShapeFactoid, parse_size
from .types import BOOL, INTEGER_RANGES, STRING, TypeFactoid, numpy_type, type_name, type_number
from .values import BETWEEN, ValueFactoid, is_between

T = TypeVar("T")
Span = tuple[int, int]

_CLOSING = {"[": "]", "(": ")", "{": "}"}
_TYPE = re.compile(r"(?:tensor\(\w+\)|[A-Za-z][\w.]*|\?)(?=\s*(?:[\[({:=]|$)|\s+[\w?-])")
_CROSS = re.compile(r"(?<!\s)\s+[xX\xd7]\s+|\xd7|(?<=[\d?])[xX]|(?<=\w)[xX](?=[\d?]|-1)|(?<=[A-Z_])x(?=[A-Z_])")
_ALL_CROSSED = re.compile(r"(\d+|\?|-1)(\s*[xX\xd7]\s*(\d+|\?|-1))+|(?=.*?x\d+x)[\w?-]+")
"""In brackets an x is a letter of a name, unless the whole is plainly `3x4` or `Nx3x4`."""
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?|[<>!=]=|.""", re.DOTALL)
_FLOAT = re.compile(r"[-+]?(\d*\.\d*(e.*)?|\d+e.*|inf|nan)")


def parse_factoids(text: str, names: Names | None) -> tuple[TypeFactoid, ShapeFactoid, ValueFactoid]:
    return _FactReader(text.strip(), names).factoids()


class _FactReader:
    def __init__(self, text: str, names: Names | None) -> None:
        self.text, self.names = text, names

    def factoids(self) -> tuple[TypeFactoid, ShapeFactoid, ValueFactoid]:
        if not self.text:
            raise ParseError("expected a type or a shape, such as float32[1,3,224,224]", self.text, 0)
        if self.text.startswith(BETWEEN):
            return TypeFactoid(), ShapeFactoid(), self.value((0, len(self.text)), 0, ShapeFactoid())
        head, *values = self.split((0, len(self.text)), "=")
        dtype, rest = self.type(head)
        shape = self.shape(rest) if rest[0] < rest[1] else ShapeFactoid()
        if len(values) > 1:
            raise self.fail("a fact has one value", values[1])
        value = self.value(values[0], dtype, shape) if values else ValueFactoid()
        return TypeFactoid(dtype), shape, value

    def type(self, span: Span) -> tuple[int, Span]:
        found = _TYPE.match(self.text, *span)
        if not found or (found[0] == "?" and _CROSS.match(self.text, found.end())):
            return 0, span
        rest = self.trim((found.end() + (self.text[found.end() : found.end() + 1] == ":"), span[1]))
        try:
            return 0 if found[0] == "?" else type_number(found[0]), rest
        except UsageError as error:
            if len(_CROSS.findall(self.text, *span)) and not self.text.startswith(tuple(_CLOSING), rest[0]):
                return 0, span
            raise self.fail(str(error), span) from None

    def shape(self, span: Span) -> ShapeFactoid:
        inner = self.unwrap(span)
        parts = self.items(inner or span)
        if len(parts) == 1 and (not inner or _ALL_CROSSED.fullmatch(self.at(inner))):
            parts = list(self.crossed(parts[0]))
        is_open = bool(parts) and self.at(parts[-1]) in ("...", "..", "\u2026")
        return ShapeFactoid(tuple(map(self.dim, parts[: len(parts) - is_open])), is_open)

    def crossed(self, span: Span) -> Iterator[Span]:
        cuts = [span[0], *[cut for found in _CROSS.finditer(self.text, *span) for cut in found.span()], span[1]]
        for part in zip(cuts[::2], cuts[1::2]):
            if len(cuts) > 2 and re.search(r"\wx\w", self.at(part)):
                raise self.fail("is this x part of a name? Separate the dims with commas", part)
            yield self.trim(part)

    def dim(self, span: Span) -> Dim | None:
        if self.at(span) == "...":
            raise self.fail("`...` can only end a shape", span)
        return self.inner(parse_size, span)

    def value(self, span: Span, dtype: int, shape: ShapeFactoid) -> ValueFactoid:
        if self.at(span).startswith("all(") and (inner := self.unwrap((span[0] + 3, span[1]))):
            return ValueFactoid(fill=self.element(inner, dtype))
        if self.at(span).startswith(BETWEEN):
            return ValueFactoid(between=self.bounds(span, dtype))
        inner = self.unwrap(span) if self.at(span).startswith("[") else None
        parts = self.items(inner) if inner else [span]
        elements = tuple(self.element(part, dtype) for part in parts)
        sizes = [dim for dim in shape.dims if isinstance(dim, int)]
        if len(sizes) == shape.rank and math.prod(sizes) != len(elements):
            raise self.fail(f"{len(elements)} elements do not fill this shape", span)
        return ValueFactoid(elements)

    def bounds(self, span: Span, dtype: int) -> tuple[Element, Element]:
        inner = self.unwrap((span[0] + len(BETWEEN) - 1, span[1]))
        parts = self.items(inner) if inner else []
        if len(parts) != 2:
            raise self.fail("expected the least and the greatest value, as in between(0, 255)", span)
        low, high = (self.bound(part, dtype) for part in parts)
        if is_between(low, low, high) is False:
            raise self.fail("no value is between these; the least comes first", span)
        return low, high

    def bound(self, span: Span, dtype: int) -> Element:
        """Of any type, a bound may be infinite, which leaves that side open."""
        found = self.element(span, 0 if dtype == BOOL or self.at(span).endswith("inf") else dtype)
        if isinstance(found, bool) or not isinstance(found, int | float | Expr) or found != found:
            raise self.fail("a bound is a number, a formula over sizes, -inf or inf", span)
        return found

    def element(self, span: Span, dtype: int) -> Element:
        word = self.at(span)
        if word == "?":
            return None
        if dtype in (BOOL, 0) and word.lower() in ("true", "false"):
            return word.lower() == "true"
        if dtype == BOOL:
            return word == "1" if word in ("0", "1") else self.inner(parse_condition, span)
        if dtype == STRING or (not dtype and word.startswith(("'", '"'))):
            return self.string(span)
        if dtype not in INTEGER_RANGES and (dtype or _FLOAT.fullmatch(word)):
            with suppress(ValueError), np.errstate(all="ignore"):
                number = float(np.array(float(word), numpy_type(dtype) if dtype else None).real)
                return math.nan if math.isnan(number) else number
        if not dtype:
            with suppress(ParseError):
                return self.inner(parse_condition, span)
        element = self.inner(parse_dim, span)
        low, high = INTEGER_RANGES.get(dtype, (-(2**64), 2**64))
        if isinstance(element, int) and not low <= element <= high:
            raise self.fail(f"this number is out of range for {type_name(dtype) if dtype else 'any type'}", span)
        return element

    def string(self, span: Span) -> str:
        word = self.at(span)
        if word.startswith(("'", '"')) and _TOKEN.findall(word) == [word]:
            with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
                return str(ast.literal_eval(word))
        raise self.fail("expected a string in quotes", span)

    def inner(self, parse: Callable[[str, Names | None], T], span: Span) -> T:
        try:
            return parse(self.at(span), self.names)
        except ParseError as error:
            raise ParseError(error.problem, self.text, span[0] + error.position) from None

    def unwrap(self, span: Span) -> Span | None:
        """What is inside, if one pair of brackets holds the whole span."""
        opening = self.at(span)[:1]
        if opening not in _CLOSING:
            return None
        closed_at = next(at for at, _, depth in self.tokens(span) if depth == 0)
        if closed_at + 1 < span[1] and opening != "(":
            raise self.fail("unexpected text after the bracket", self.trim((closed_at + 1, span[1])))
        return self.trim((span[0] + 1, closed_at)) if closed_at + 1 == span[1] else None

    def items(self, span: Span) -> list[Span]:
        parts = self.split(span, ",")
        return parts[:-1] if parts[-1][0] == parts[-1][1] else parts

    def split(self, span: Span, separator: str) -> list[Span]:
        cuts = [at for at, token, depth in self.tokens(span) if token == separator and depth == 0]
        return [self.trim((start + 1, end)) for start, end in zip([span[0] - 1, *cuts], [*cuts, span[1]])]

    def tokens(self, span: Span) -> Iterator[tuple[int, str, int]]:
        """Each token's position, its text, and the bracket depth after it."""
        opened: list[int] = []
        for token in _TOKEN.finditer(self.text, *span):
            if token[0] in _CLOSING:
                opened.append(token.start())
            elif token[0] in _CLOSING.values() and (not opened or _CLOSING[self.text[opened.pop()]] != token[0]):
                raise self.fail(f"this {token[0]} closes nothing", token.span())
            yield token.start(), token[0], len(opened)
        if opened:
            raise ParseError(f"this {self.text[opened[-1]]} is never closed", self.text, opened[-1])

    def at(self, span: Span) -> str:
        return self.text[span[0] : span[1]]

    def trim(self, span: Span) -> Span:
        start = span[1] - len(self.at(span).lstrip())
        return start, start + len(self.at(span).strip())

    def fail(self, problem: str, span: Span) -> ParseError:
        return ParseError(problem, self.text, span[0])
