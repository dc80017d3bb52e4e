"""Element types and numbers of inputs and outputs, as an operator's schema constrains them.

A signature is read from one line of text, which `describe` makes from a schema:

    2 2 T0 T0 > 1 1 T1 ; T0=0x1ffe T1=0x200

The inputs and the outputs each have their least and greatest number, and then the type variable of each formal. The
last formal stands for all further ones, and `-` for a variadic one whose values may differ in type. Each variable has
a mask, in which bit `n` allows ONNX's element type `n` and bit 0 stands for the types that are not tensors.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from pathlib import Path

from onnx import defs

from ..facts.types import ONNX_NAMES, type_name
from ..graph.schemas import find_schema, newest_opset
from ..solver import Site

TABLE = Path(__file__).with_name("signatures.txt")
"""The lines of the default domain. Asking onnx for one schema builds them all, which takes longer than most analyses.

The first line is the last opset that is covered. Each other is `OPERATOR OPSET SIGNATURE`, for each opset in which an
operator's signature changes. `python -m tests.infer.ops.signature_table` writes the file.
"""

_UNLIMITED = 2**31 - 1
_dtype = attrgetter("state.dtype")


class Signature:
    """Values that share a type variable share an element type, which must be one that the variable allows."""

    __slots__ = ("_allowed", "_consequences", "_inputs", "_outputs")

    def __init__(self, line: str) -> None:
        formals, _, variables = line.partition(";")
        inputs, _, outputs = formals.partition(">")
        self._inputs, self._outputs = _Formals("inputs", inputs), _Formals("outputs", outputs)
        self._allowed = {}
        for entry in variables.split():
            variable, _, mask = entry.partition("=")
            self._allowed[variable] = int(mask, 16)
        self._consequences: dict[tuple[int, ...], list[tuple[int, int]]] = {}

    def apply(self, node: Site) -> None:
        tensors, input_count = node.operands + node.results, len(node.operands)
        key = (input_count, *map(_dtype, tensors))
        consequences = self._consequences.get(key)
        if consequences is None:
            consequences = self._consequences[key] = self._infer(node, key[1:])
        for place, dtype in consequences:
            if place >= input_count or tensors[place].name:
                tensors[place].has_type(dtype)

    def _infer(self, node: Site, known: tuple[int, ...]) -> list[tuple[int, int]]:
        """Each place among the inputs and then the outputs whose type is not yet the one it must be, with that type."""
        variables = self._inputs.variables(node, len(node.operands)) + self._outputs.variables(node, len(node.results))
        bound: dict[str, int] = {}
        for place, variable in enumerate(variables):
            dtype = known[place]
            if dtype and variable != "-" and variable not in bound:
                if dtype < 0 or not self._allowed[variable] >> dtype & 1:
                    name = [*node.operands, *node.results][place].name
                    node.fail(f"it does not take '{name}' of type {type_name(dtype)} in opset {node.opset}")
                bound[variable] = dtype
        for variable, allowed in self._allowed.items():
            if allowed.bit_count() == 1:
                bound.setdefault(variable, allowed.bit_length() - 1)
        consequences = []
        for place, variable in enumerate(variables):
            dtype = bound.get(variable, 0)
            if dtype and dtype != known[place]:
                consequences.append((place, dtype))
        return consequences


class _Formals:
    __slots__ = ("_least", "_most", "_variables", "_what")

    def __init__(self, what: str, text: str) -> None:
        least, most, *self._variables = text.split()
        self._what, self._least, self._most = what, int(least), _UNLIMITED if most == "*" else int(most)

    def variables(self, node: Site, count: int) -> list[str]:
        """The type variable of each of a node's `count` inputs or outputs. Refuses a node with too few or too many."""
        if not self._least <= count <= self._most:
            limit = f"at least {self._least}" if count < self._least else f"at most {self._most}"
            node.malformed(f"it has {count} {self._what}, but takes {limit} in opset {node.opset}")
        return self._variables[:count] + self._variables[-1:] * (count - len(self._variables))


def describe(schema: defs.OpSchema) -> str:
    numbers = {f"tensor({name})": number for number, name in ONNX_NAMES.items()}
    constraints = {entry.type_param_str: entry.allowed_type_strs for entry in schema.type_constraints}
    letters: dict[str, str] = {}

    def side(least: int, most: int, formals: Sequence[defs.OpSchema.FormalParameter]) -> str:
        words = [str(least), "*" if most == _UNLIMITED else str(most)]
        for formal in formals:
            words.append(letters.setdefault(formal.type_str, f"T{len(letters)}") if formal.is_homogeneous else "-")
        return " ".join(words)

    inputs = side(schema.min_input, schema.max_input, schema.inputs)
    outputs = side(schema.min_output, schema.max_output, schema.outputs)
    masks = []
    for declared, variable in letters.items():
        # A formal of one fixed type names that type in the place of a variable.
        bits = {1 << numbers.get(text, 0) for text in constraints.get(declared, [declared])}
        masks.append(f"{variable}={sum(bits):#x}")
    return f"{inputs} > {outputs} ; {' '.join(masks)}"


@cache
def _table() -> tuple[int, dict[str, list[tuple[int, str]]]]:
    last_opset, *lines = TABLE.read_text().splitlines()
    changes: dict[str, list[tuple[int, str]]] = {}
    for line in lines:
        op_type, opset, text = line.split(" ", 2)
        changes.setdefault(op_type, []).append((int(opset), text))
    return int(last_opset), changes


def tabulated(op_type: str, opset: int) -> str | None:
    """The line of an operator of the default domain, if the table has it."""
    last_opset, changes = _table()
    found = None
    if opset <= last_opset:
        for since, text in changes.get(op_type, ()):
            if since <= opset:
                found = text
    return found


def last_known_opset(domain: str) -> int | None:
    """The rules and the table cover their opsets even where the installed onnx is older than those."""
    installed = newest_opset(domain)
    return installed if domain else max(installed or 0, _table()[0])


@cache
def signature(domain: str, op_type: str, opset: int) -> Signature | None:
    line = None if domain else tabulated(op_type, min(opset, last_known_opset("") or opset))
    if line is None and (schema := find_schema(domain, op_type, opset)):
        line = describe(schema)
    return None if line is None else _shared(line)


_shared = cache(Signature)
"""Many operators have one signature, and so share what has been worked out from it."""
