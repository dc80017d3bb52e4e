"""What is left of the contract of an earlier rewrite once its sizes are freed."""

from __future__ import annotations

from dataclasses import replace

from onnx import ModelProto

from infer import ConflictError
from infer.solving import Contract, Solution, recorded_contract, store_contract

from ..driver.solving import solve
from .request import SizeRequest, only_inputs


def loosened_contract(freed: ModelProto, request: SizeRequest) -> Contract:
    """Without the entries that only fix a freed size. `freed` declares the new inputs.

    An entry that states values stays, as the rewrite relied on them. It keeps its size frozen.
    """
    contract = recorded_contract(request.old.model)

    def solved(model: ModelProto, alone: Contract) -> Solution:
        stub = only_inputs(model)
        store_contract(stub, replace(alone, sizes=contract.sizes))
        return solve(stub, [], "inputs", None, freeze_defaults=True)

    def only_fixes_a_size(alone: Contract) -> bool:
        if solved(request.old.model, alone).stated_values:
            return False
        try:
            solution = solved(freed, alone)
        except ConflictError:
            return True
        return any(isinstance(solution.scope[name].dims[axis], int) for name, axis in request.axes)

    return replace(
        contract,
        assumes=tuple(text for text in contract.assumes if not only_fixes_a_size(Contract(assumes=(text,)))),
        stated=tuple(text for text in contract.stated if not only_fixes_a_size(Contract(stated=(text,)))),
    )
