"""The input contract: the runs for which a rewritten model gives what the original gave."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from onnx import ModelProto

from infer import ModelError
from infer.constraints import Assumed
from infer.solving import Solution, assumed, required

CONTRACT_KEY = "factoid.contract"


@dataclass(frozen=True)
class Contract:
    """Conditions in factoid's syntax. The original fails outside `requires`; the rewritten model may not."""

    requires: tuple[str, ...] = ()
    assumes: tuple[str, ...] = ()
    """The degenerate runs that the solver set aside, and what the user said of the sizes."""
    stated: tuple[str, ...] = ()
    """What the user said of tensors, as `NAME=FACT`."""

    def __bool__(self) -> bool:
        return bool(self.requires or self.assumes or self.stated)

    def as_json(self) -> dict[str, list[str]]:
        return {key: list(texts) for key, texts in asdict(self).items()}


def recorded_contract(model: ModelProto) -> Contract:
    """What an earlier rewrite left in a model's metadata."""
    text = next((entry.value for entry in model.metadata_props if entry.key == CONTRACT_KEY), "{}")
    try:
        data = json.loads(text)
        parts = [data.get(key, []) for key in ("requires", "assumes", "stated")]
        if all(isinstance(part, list) and all(isinstance(item, str) for item in part) for part in parts):
            return Contract(*map(tuple, parts))
    except (ValueError, AttributeError, RecursionError):
        pass
    raise ModelError(f"the metadata entry {CONTRACT_KEY} is not a contract that factoid wrote")


def contract_of(solution: Solution) -> Contract:
    """It includes that of an earlier rewrite."""
    earlier, names, statements = recorded_contract(solution.model), solution.names, solution.statements
    requires = [str(names.condition(entry.condition)) for entry in required(solution)]
    assumes = [
        str(names.condition(entry.condition)) for entry in assumed(solution) if entry.assumed is not Assumed.DEFAULT
    ]
    assumes += [entry.content for entry in statements if entry.kind == "assume"]
    assumes += [f"{entry.subject} == {entry.content}" for entry in statements if entry.kind == "set"]
    stated = [f"{entry.subject}={entry.content}" for entry in statements if entry.kind == "fact"]
    if solution.trust != "inputs":
        stated.append(f"trust={solution.trust}")
    pairs = (earlier.requires, requires), (earlier.assumes, assumes), (earlier.stated, stated)
    return Contract(*[tuple(dict.fromkeys([*old, *new])) for old, new in pairs])
