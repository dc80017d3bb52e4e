"""Patterns: what a rule looks for, and what it may put in its place.

A pattern stands for one value. A pattern that is used twice, or two that share a name, stand for the same value.
"""

from __future__ import annotations

import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import EllipsisType
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from infer import InferenceFact, UsageError
from infer.dims import Cond, all_of, eq, symbols_of
from infer.dims.forms import GuessLog, to_prove
from infer.graph import numpy_type

from ..ir.constants import Array
from ..ir.graph import Node, Value
from ..ir.names import operator_set
from ..ir.schemas import COMMUTATIVE

Test: TypeAlias = Callable[[Value], Cond]
"""Gives a bool, or a condition on sizes that the solver must prove."""

_NOT_PROVED = "its condition is not known to hold"


class Pattern:
    """What all patterns have: a `name` to capture the value under, and a test `where` that it must pass."""

    def __init__(self, name: str | None, where: Test | None = None, optional: bool = False) -> None:
        self.name, self.where, self.optional = name, where, optional
        self.key: object = name or self
        """What its capture is filed under."""

    @property
    def parts(self) -> tuple[Pattern, ...]:
        return ()

    def walk(self) -> Iterator[Pattern]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def operators(self) -> frozenset[str] | None:
        """The operators that can produce its value; None for any."""
        return None

    def may_match(self, value: Value) -> bool:
        """A quick look at the operators alone, which spares most nodes the full match."""
        return True

    def objection(self, value: Value) -> str | None:
        """Why it cannot stand for a value, going by that value and its producer alone."""
        if self.where and not _passes(self.where, value):
            return _NOT_PROVED
        return None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name or ''})"


def _passes(test: Test, value: Value) -> bool:
    with GuessLog():
        condition = to_prove(test(value), anywhere=True)
    return condition if isinstance(condition, bool) else value.graph.store.implies(condition)


class Any(Pattern):
    """Any value. `fact` is one that it must be known to meet, such as `"float32[?,3,...]"`.

    An `optional` input may also be left out; nothing is captured then.
    """

    def __init__(
        self,
        name: str | None = None,
        fact: InferenceFact | str | None = None,
        *,
        where: Test | None = None,
        optional: bool = False,
    ) -> None:
        super().__init__(name, where, optional)
        self.fact = InferenceFact.parse(fact) if isinstance(fact, str) else fact

    def objection(self, value: Value) -> str | None:
        if self.fact is not None and not _meets(value, self.fact):
            return f"it is not known to be {self.fact}"
        return super().objection(value)


def _meets(value: Value, fact: InferenceFact) -> bool:
    """A name in the fact is the model's size of that name."""
    dims, wanted, names = value.dims or (), fact.shape.dims, value.graph.model.solution.names
    if fact.dtype not in (None, value.dtype) or fact.rank not in (None, value.rank) or len(dims) < len(wanted):
        return False
    pairs = [(dim, other) for dim, other in zip(dims, wanted) if other is not None]
    if any(names.declared(name) is None for _, other in pairs for name in symbols_of(other)):
        return False
    return value.graph.store.implies(all_of(*[eq(dim, other) for dim, other in pairs]))


class Const(Any):
    """Any constant."""

    def may_match(self, value: Value) -> bool:
        return value.stored is not None

    def objection(self, value: Value) -> str | None:
        return super().objection(value) if value.is_constant else "it is not a constant"


class Imm(Pattern):
    """A constant with exactly these elements, as its own type writes them. A number matches a tensor full of it."""

    def __init__(self, value: ArrayLike, name: str | None = None) -> None:
        super().__init__(name)
        self.value = np.asarray(value)

    def may_match(self, value: Value) -> bool:
        state = value.tensor.state
        return value.stored is not None or state.elements is not None or state.sketch is not None

    def objection(self, value: Value) -> str | None:
        found = None
        if self.value.ndim == 0:
            found = value.uniform
        elif value.dims == self.value.shape:
            found = value.array
        if found is not None and value.dtype and self._equals(np.asarray(found), value.dtype):
            return None
        return "it is not exactly that constant"

    def _equals(self, found: Array, dtype: int) -> bool:
        wanted = self.value
        # numpy gives the float types that it lacks, such as bfloat16, the kind "V".
        if found.dtype.kind not in "fV":
            return bool(found.tolist() == wanted.tolist())
        with np.errstate(all="ignore"):
            rounded = wanted.astype(numpy_type(dtype)).astype(np.float64)
        underflows = not np.array_equal(rounded == 0, wanted == 0)
        overflows = not np.array_equal(np.isinf(rounded), np.isinf(wanted))
        return not underflows and not overflows and found.astype(np.float64).tobytes() == rounded.tobytes()

    def __repr__(self) -> str:
        return f"Imm({self.value.tolist()})"


class Call(Pattern):
    """An output of an operator whose inputs match `inputs`; with none given, any inputs do.

    `op` is a name (`"com.microsoft::Gelu"` outside the standard domain), several, or a `Prim`. A last `...` allows
    more inputs, and None stands for one that is left out. A keyword gives an attribute's value, or a test of it.
    """

    def __init__(
        self,
        op: str | Iterable[str] | Prim,
        *inputs: Pattern | EllipsisType | None,
        name: str | None = None,
        output: int = 0,
        where: Test | None = None,
        **attributes: typing.Any,
    ) -> None:
        super().__init__(name, where)
        self.prim = op if isinstance(op, Prim) else None
        self.ops: frozenset[str] = op.ops if isinstance(op, Prim) else operator_set([op] if isinstance(op, str) else op)
        self.open = not inputs or inputs[-1] is ...
        self.inputs = [part for part in inputs if not isinstance(part, EllipsisType)]
        self.output, self.attributes = output, attributes
        for part in inputs[: len(inputs) - self.open]:
            if part is not None and not isinstance(part, Pattern):
                raise UsageError(f"an input of {self} must be a pattern, such as Any('x') or Imm(1), not {part!r}")

    @property
    def parts(self) -> tuple[Pattern, ...]:
        return tuple(part for part in (self.prim, *self.inputs) if part is not None)

    def operators(self) -> frozenset[str] | None:
        return self.ops or None

    def may_match(self, value: Value) -> bool:
        node = value.node
        if node is None or (self.ops and not node.domain and node.op_type not in self.ops):
            return False
        if not self.inputs:
            return True
        for inputs in input_orders(node):
            for part, operand in zip(self.inputs, inputs):
                if part is not None and operand is not None and not part.may_match(operand):
                    break
            else:
                return True
        return False

    def objection(self, value: Value) -> str | None:
        # A bare `Prim()` is tried at every node, which is worth a short cut.
        if not (self.ops or self.attributes or self.where) and self.open and value.node and value.index == self.output:
            return None
        return next(self.objections(value), None)

    def objections(self, value: Value) -> Iterator[str]:
        """Every reason why it cannot stand for a value, going by that value and its producer alone."""
        node = value.node
        if node is None or (self.ops and not node.is_one_of(self.ops)):
            yield "another operator makes it" if node else "no node makes it"
            return
        reasons = []
        if value.index != self.output:
            reasons.append(f"it is not output {self.output} of its node")
        if not self.open and len(node.inputs) > len(self.inputs):
            reasons.append("its node has more inputs")
        yield from reasons
        for name, wanted in self.attributes.items():
            if not _fits_attribute(found := node.attr(name), wanted):
                reasons.append(f"its attribute {name} is {found!r}")
                yield reasons[-1]
        # The test may count on all else being right.
        if self.where and not reasons and not _passes(self.where, value):
            yield _NOT_PROVED

    def __repr__(self) -> str:
        operators = "|".join(sorted(self.ops)) or "any operator"
        return f"{operators} ({self.name})" if self.name else operators


def input_orders(node: Node) -> tuple[list[Value | None], ...]:
    """Its inputs, and for a commutative operator the same the other way round."""
    inputs = node.inputs
    if node.op_type in COMMUTATIVE and len(inputs) == 2 and inputs[0] is not inputs[1] and not node.domain:
        # Before opset 7, only the second input could broadcast.
        return (inputs, inputs[::-1]) if not node.attributes else (inputs,)
    return (inputs,)


def _fits_attribute(found: object, wanted: object) -> bool:
    if callable(wanted):
        return found is not None and bool(wanted(found))
    if isinstance(found, float) and isinstance(wanted, int | float):
        return found == float(np.float32(wanted))
    return found == (list(wanted) if isinstance(wanted, tuple) else wanted)


class Prim(Call):
    """One operator, one of several, or with none named, any; whatever its inputs."""

    def __init__(self, *ops: str, name: str | None = None, where: Test | None = None, **attributes: typing.Any) -> None:
        super().__init__(ops, name=name, where=where, **attributes)


class OneOf(Pattern):
    """The first of the options with which the whole pattern matches."""

    def __init__(self, *options: Pattern, name: str | None = None) -> None:
        super().__init__(name)
        self.options = options

    @property
    def parts(self) -> tuple[Pattern, ...]:
        return self.options

    def may_match(self, value: Value) -> bool:
        return any(option.may_match(value) for option in self.options)

    def operators(self) -> frozenset[str] | None:
        each = [option.operators() for option in self.options]
        return None if None in each else frozenset().union(*filter(None, each))


class NoneOf(Pattern):
    """Any value that matches none of these. What they would capture is dropped."""

    def __init__(self, *excluded: Pattern, name: str | None = None) -> None:
        super().__init__(name)
        self.excluded = excluded


class NewTensor(Pattern):
    """In a replacement: a constant, which may be shared with equal ones."""

    def __init__(self, value: ArrayLike) -> None:
        super().__init__(None)
        self.value = value


class NewParameter(Pattern):
    """In a replacement: an initializer of its own, under this name or the nearest free one."""

    def __init__(self, name: str, value: ArrayLike) -> None:
        super().__init__(None)
        self.label, self.value = name, value


def source_patterns(given: Pattern | Sequence[Pattern]) -> tuple[Pattern, ...]:
    """One pattern or several, checked to be something that a graph can be searched for. Raises UsageError."""
    patterns = tuple(given) if isinstance(given, Sequence) else (given,)
    if not patterns or not all(isinstance(item, Pattern) for item in patterns):
        raise UsageError(f"a search starts from a pattern, such as Call('Neg', Any('x')), not from {given!r}")
    waiting = list(patterns)
    while waiting:
        pattern = waiting.pop()
        if isinstance(pattern, NewTensor | NewParameter):
            kind = type(pattern).__name__
            raise UsageError(f"{kind} makes a constant in a replacement; to match one, use Imm or Const")
        waiting += pattern.excluded if isinstance(pattern, NoneOf) else pattern.parts
    return patterns
