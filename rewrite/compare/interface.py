"""Which inputs and outputs of two models correspond, and the casts between their types."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from onnx import ModelProto

from infer import UsageError
from infer.graph import numpy_type
from infer.solving import no_such

from ..ir.constants import Array
from ..replay import free_inputs
from ..replay.differences import is_float
from ..replay.runtimes import Feeds
from ..wording import listed


class PairedInterface:
    """Raises UsageError if the second model cannot be fed from the inputs of the first, or lacks an output."""

    def __init__(self, first: ModelProto, second: ModelProto, pairs: Mapping[str, str | None]) -> None:
        """`pairs` has the second model's names for the first's. An output that has no name there is left out."""
        _check_pairs(first, second, pairs)
        theirs = {value.name: value for value in second.graph.input}
        taken = {pairs[value.name] for value in first.graph.input if value.name in pairs}
        named = {value.name: pairs.get(value.name, value.name) or "" for value in first.graph.input}
        self.inputs = {a: b for a, b in named.items() if b in theirs and (a in pairs or b not in taken)}
        """The second model's name for each input of the first that it takes."""
        self.declared = {a: theirs[b].type.tensor_type for a, b in self.inputs.items()}
        """What the second model declares of those."""
        ours = free_inputs(first)
        fed = {self.inputs.get(name) for name in ours}
        if unfed := [name for name in free_inputs(second) if name not in fed]:
            spare = [name for name in ours if name not in self.inputs]
            advice = f"; if it is renamed, pair it, as in --pair '{spare[0]}={unfed[0]}'" if spare else ""
            raise UsageError(f"the second model needs an input that the first does not: '{unfed[0]}'{advice}")

        named = {value.name: pairs.get(value.name, value.name) or "" for value in first.graph.output}
        self.outputs = {a: b for a, b in named.items() if b}
        """The second model's name for each output of the first that is compared."""
        given = [value.name for value in second.graph.output]
        spare = [name for name in given if name not in self.outputs.values()]
        if lost := [a for a, b in self.outputs.items() if b not in given]:
            advice = f"pair it, as in --pair '{lost[0]}={spare[0]}', or " if spare else ""
            raise UsageError(
                f"the second model lacks the output '{lost[0]}' of the first; "
                f"{advice}leave it out with --pair '{lost[0]}='"
            )
        if not self.outputs:
            raise UsageError("no output is left to compare")
        left_out = {"first": [name for name in named if name not in self.outputs], "second": spare}
        self.notes = [
            f"not compared, of the {side} model: {listed(names)}" for side, names in left_out.items() if names
        ]

    def second_feeds(self, feeds: Feeds) -> dict[str, Array]:
        """The inputs of the first model, under the names and in the types of the second."""
        return {
            self.inputs[name]: converted(array, self.declared[name].elem_type, f"input '{name}'", "the second model")
            for name, array in feeds.items()
            if name in self.inputs
        }


def converted(array: Array, element_type: int, subject: str, taker: str) -> Array:
    """Floats are rounded to any float type. Any other cast must keep every value, or raises UsageError."""
    if not element_type:
        return array
    dtype = numpy_type(element_type)
    if dtype.kind == "O" and array.dtype.kind in "OU":
        return array.astype(object)
    problem = f"{subject} is {array.dtype.name}, and {taker} takes {'string' if dtype.kind == 'O' else dtype}"
    if dtype.kind == "O" or not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise UsageError(problem)
    with np.errstate(all="ignore"):
        cast = array.astype(dtype, copy=False)
    if not (is_float(array) and is_float(cast)) and (changed := array[cast != array]).size:
        raise UsageError(f"{problem}, which cannot hold its element {changed[0]}")
    return cast


def _check_pairs(first: ModelProto, second: ModelProto, pairs: Mapping[str, str | None]) -> None:
    inputs, outputs = ([value.name for value in values] for values in (first.graph.input, first.graph.output))
    fed_from: dict[str, str] = {}
    for name, other in pairs.items():
        if name not in inputs and name not in outputs:
            raise no_such("input or output of the first model", name, [*free_inputs(first), *outputs])
        kind, theirs = ("output", second.graph.output) if name in outputs else ("input", second.graph.input)
        if other and other not in (known := [value.name for value in theirs]):
            raise no_such(f"{kind} of the second model", other, known)
        if other and kind == "input" and fed_from.setdefault(other, name) != name:
            raise UsageError(f"the input '{other}' is paired twice: with '{fed_from[other]}' and with '{name}'")
