"""What is left of the contract of an earlier rewrite once its sizes are freed."""

from __future__ import annotations

from dataclasses import replace

from onnx import ModelProto

from infer import ConflictError
from infer.graph import set_metadata
from infer.solving import CONTRACT_KEY, Contract, recorded_contract, remove_contract

from ..driver.solving import solve
from .request import SizeRequest, only_inputs


def loosened_contract(freed: ModelProto, request: SizeRequest) -> Contract:
    """Without the entries that only fix a freed size. `freed` declares the new inputs.

    An entry that states values stays, as the rewrite relied on them. It keeps its size frozen.
    """
    contract = recorded_contract(request.old.model)

    def fixes_a_size(alone: Contract) -> bool:
        stub = only_inputs(freed)
        set_metadata(stub, CONTRACT_KEY, replace(alone, sizes=contract.sizes).stored_text())
        try:
            solution = solve(stub, [], "inputs", None, freeze_defaults=True)
        except ConflictError:
            return True
        return any(isinstance(solution.scope[name].dims[axis], int) for name, axis in request.axes)

    return replace(
        contract,
        assumes=tuple(text for text in contract.assumes if not fixes_a_size(Contract(assumes=(text,)))),
        stated=tuple(text for text in contract.stated if "] =" in text or not fixes_a_size(Contract(stated=(text,)))),
    )


def store_contract(model: ModelProto, contract: Contract) -> None:
    remove_contract(model)
    if contract:
        set_metadata(model, CONTRACT_KEY, contract.stored_text())
