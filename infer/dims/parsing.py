"""Reading dims and conditions. Python's parser gives the tree; nothing is ever evaluated as code."""

from __future__ import annotations

import ast
import operator
import re
import warnings
from collections.abc import Callable, Collection
from itertools import combinations, pairwise
from typing import TypeVar

from ..errors import ParseError, UsageError
from .choices import broadcast, broadcastable, maximum, minimum, select
from .conditions import all_of, any_of, eq, ne, negate
from .expr import MAX_ATOMS, Cond, Condition, Dim, is_unwieldy, symbol

T = TypeVar("T")

MAX_TEXT = 10_000
MAX_BITS = 8_000
"""Of all the numbers in one text, so that Python can still print their product."""

_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_COMPARISONS: dict[type, Callable[[Dim, Dim], Cond]] = {
    ast.Eq: eq,
    ast.NotEq: ne,
    ast.Lt: lambda a, b: a < b,
    ast.LtE: lambda a, b: a <= b,
    ast.Gt: lambda a, b: a > b,
    ast.GtE: lambda a, b: a >= b,
}
_FUNCTIONS: dict[str, Callable[..., Dim]] = {"min": minimum, "max": maximum, "broadcast": broadcast}
_AS_TYPED = str.maketrans("\t\n\r\xa0\u2212\xd7", "    -*")
_LIKE_A_TENSOR = r"(?<![\w.])(?:[\w.:]|(?<!/)/(?!/)){1,200}+(?=\s*\[)"


class Names:
    """What names mean in a text. By default each is a symbol; lookups raise UsageError for a name they lack."""

    spellings: Collection[str] = ()
    """Names of sizes that need not be Python identifiers."""
    tensors: Collection[str] = ()

    def size(self, name: str) -> Dim:
        return symbol(name)

    def axis(self, tensor: str, axis: int) -> Dim:
        raise UsageError("a tensor's axis cannot be used here")


def parse_dim(text: str, names: Names | None = None) -> Dim:
    parser = _Parser(text, names or Names())
    return parser.run(parser.dim)


def parse_condition(text: str, names: Names | None = None) -> Cond:
    parser = _Parser(text, names or Names())
    return parser.run(parser.condition)


def _is_number(name: str) -> bool:
    return not name.strip("-0123456789")


class _Parser:
    def __init__(self, text: str, names: Names) -> None:
        self.text, self.names = text.strip(), names
        self.bits = 0
        if len(self.text) > MAX_TEXT:
            raise ParseError(f"an expression may have {MAX_TEXT} characters at most", self.text, MAX_TEXT)
        self.source = self._mask().translate(_AS_TYPED)

    def _mask(self) -> str:
        """The text with each known name turned into an identifier of the same length, so that positions hold."""
        odd = [(name, r"(?=\s*\[)") for name in self.names.tensors if name and name in self.text]
        odd += [(name, r"(?![\w.])") for name in self.names.spellings if name in self.text and not _is_number(name)]
        odd.sort(key=lambda entry: -len(entry[0]))
        choices = [r"(?<![\w.])" + re.escape(name) + after for name, after in odd]
        if self.names.tensors:
            choices.append(_LIKE_A_TENSOR)  # so that a misspelt one is looked up
        # Python would fold other identifiers to NFKC and count their positions in bytes.
        pattern = "|".join([*choices, r"'[^']*'|\"[^\"]*\"", r"[^\W\d]\w*"])
        plain = re.compile(r"[A-Za-z_]\w*", re.ASCII).fullmatch
        known = {name for name, _ in odd}
        return re.sub(pattern, lambda m: m[0] if plain(m[0]) and m[0] not in known else "x" * len(m[0]), self.text)

    def run(self, read: Callable[[ast.expr], T]) -> T:
        if stray := re.search(r"[^ -~]|[#\\]", self.source):
            raise ParseError(f"unexpected {stray[0]!r}", self.text, stray.start())
        try:
            with warnings.catch_warnings(action="ignore"):
                return read(ast.parse(self.source, mode="eval").body)
        except SyntaxError as error:
            position = min((error.offset or len(self.text) + 1) - 1, len(self.text))
            if unit := re.search(r"(?<![\w.])[\d.]+ ?([kKMGT]i?[bB]?)\b", self.source):
                raise ParseError("a number has no unit; write 2*2**30 or 2e9", self.text, unit.start(1)) from None
            single = re.search(r"(?<![=!<>])=(?!=)", self.source)
            problem = "write == to compare" if single else "malformed expression" if self.text else "empty expression"
            raise ParseError(problem, self.text, single.start() if single else max(position, 0)) from None
        except (RecursionError, MemoryError):
            raise ParseError("the expression is nested too deeply", self.text, 0) from None

    def fail(self, problem: str, node: ast.expr) -> ParseError:
        return ParseError(problem, self.text, node.col_offset)

    def name(self, node: ast.expr) -> str:
        name = self.text[node.col_offset : node.end_col_offset]
        known = name in self.names.tensors or name in self.names.spellings
        if known or name[0] not in "'\"":
            return name
        if len(name) == 2:
            raise self.fail("a name cannot be empty", node)
        return name[1:-1]

    def dim(self, node: ast.expr) -> Dim:
        try:
            result = self._dim(node)
        except ParseError:
            raise
        except UsageError as error:
            raise self.fail(str(error), node) from None
        if is_unwieldy(result):
            raise self.fail("the expression is too large", node)
        return result

    def _dim(self, node: ast.expr) -> Dim:
        match node:
            case ast.Constant(value=int() as value) if not isinstance(value, bool):
                return self._counted(value, node)
            case ast.Constant(value=float() as value) if "e" in self.name(node).lower() and value.is_integer():
                return self._scientific(node)
            case ast.BinOp(op=ast.Pow()):
                return self._power(node)
            case ast.Name():
                return self.names.size(self.name(node))
            case ast.Subscript():
                axis = self.dim(node.slice)
                if not isinstance(axis, int):
                    raise self.fail("an axis is a plain integer", node.slice)
                return self.names.axis(self.name(node.value), axis)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                return self.dim(node.operand) * (-1 if isinstance(node.op, ast.USub) else 1)
            case ast.BinOp(op=ast.Div()):
                raise ParseError("sizes are integers: write // to divide", self.text, self._operator_at(node))
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                left, right = self.dim(node.left), self.dim(node.right)
                if right == 0 and isinstance(node.op, ast.FloorDiv | ast.Mod):
                    raise self.fail("division by zero", node.right)
                result: Dim = _ARITHMETIC[type(node.op)](left, right)
                return result
            case ast.BinOp():
                raise ParseError("the operators are + - * // and %", self.text, self._operator_at(node))
            case ast.Call(func=ast.Name(id=name), args=[_, *_], keywords=[]) if name.lower() in _FUNCTIONS:
                return self._call(_FUNCTIONS[name.lower()], node)
            case ast.Call():
                raise self.fail("the functions are min(...), max(...) and broadcast(...)", node)
            case ast.IfExp():
                return select(self.condition(node.test), self.dim(node.body), self.dim(node.orelse))
        raise self.fail("expected an integer expression", node)

    def _scientific(self, node: ast.expr) -> int:
        """`1e23` is exactly that, which the nearest float is not."""
        from decimal import Decimal

        number = Decimal(self.name(node))
        if number != int(number):
            raise self.fail("expected an integer expression", node)
        return self._counted(int(number), node)

    def _power(self, node: ast.BinOp) -> Dim:
        base, exponent = self.dim(node.left), self.dim(node.right)
        if not isinstance(base, int) or not isinstance(exponent, int) or exponent < 0:
            raise ParseError("** is for numbers, as in 2**30; write a product", self.text, self._operator_at(node))
        if base.bit_length() * exponent > MAX_BITS:
            raise self.fail("the number is too large", node)
        return self._counted(base**exponent, node)

    def _counted(self, number: int, node: ast.expr) -> int:
        self.bits += number.bit_length()
        if self.bits > MAX_BITS:
            raise self.fail("the number is too large", node)
        return number

    def _call(self, function: Callable[..., Dim], node: ast.Call) -> Dim:
        args = list(dict.fromkeys(map(self.dim, node.args)))
        if len(args) > MAX_ATOMS // 2 or sum(1 if isinstance(arg, int) else arg.size for arg in args) > MAX_ATOMS:
            raise self.fail("the expression is too large", node)
        if function is broadcast and any(broadcastable(*pair) is False for pair in combinations(args, 2)):
            raise self.fail("these sizes cannot be broadcast", node)
        return function(*args)

    def _operator_at(self, node: ast.BinOp) -> int:
        return len(self.source) - len(self.source[node.left.end_col_offset :].lstrip(" )"))

    def condition(self, node: ast.expr) -> Cond:
        result = self._condition(node)
        if isinstance(result, Condition) and result.size > 16 * MAX_ATOMS:
            raise self.fail("the condition is too large", node)
        return result

    def _condition(self, node: ast.expr) -> Cond:
        match node:
            case ast.Constant(value=bool() as value):
                return value
            case ast.BoolOp():
                return (all_of if isinstance(node.op, ast.And) else any_of)(*map(self.condition, node.values))
            case ast.UnaryOp(op=ast.Not()):
                return negate(self.condition(node.operand))
            case ast.Compare() if all(type(op) in _COMPARISONS for op in node.ops):
                sides = pairwise(map(self.dim, (node.left, *node.comparators)))
                return all_of(*[_COMPARISONS[type(op)](*pair) for op, pair in zip(node.ops, sides)])
        raise self.fail("expected a condition, such as `seq <= 512`", node)
