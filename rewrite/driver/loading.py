"""From a model to a graph with its facts, and back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike

from onnx import ModelProto

from infer.dims import Cond, Dim
from infer.graph import ModelLike, model_and_folder
from infer.solving import FactLike, PausedCollector, Trust, collect, store_contract

from ..contract import contract_of
from ..ir.graph import Graph
from ..ir.reading import read_model
from ..ir.writing import write_model
from .solving import solve


def load_graph(
    model: ModelLike,
    *,
    freeze_defaults: bool = False,
    inputs: Mapping[str, FactLike] | None = None,
    facts: Mapping[str, FactLike] | Iterable[tuple[str, FactLike]] | None = None,
    sizes: Mapping[str, Dim | str] | None = None,
    assume: Iterable[Cond | str] | Cond | str = (),
    trust: Trust = "inputs",
    data_folder: str | PathLike[str] | None = None,
) -> Graph:
    """The main graph of a model, with the facts of its values, to search or to rewrite step by step.

    `freeze_defaults` makes constants of the inputs that have an initializer. The rest is as in `infer.analyze`.
    """
    model, folder = model_and_folder(model, data_folder)
    solution = solve(model, collect(inputs, facts, sizes, assume), trust, folder, freeze_defaults)
    contract = contract_of(solution)
    with PausedCollector():
        loaded = read_model(solution)
    loaded.contract = contract
    return loaded.graph


def to_model(graph: Graph) -> ModelProto:
    """The whole model that a graph belongs to, as it is now, with its input contract."""
    if not isinstance(graph, Graph):
        raise TypeError(f"to_model takes what load_graph gives, not {type(graph).__name__}")
    model, contract = write_model(graph.model), graph.model.contract
    # A verification takes the recorded contract for granted, so it must be this one and no pass's own.
    store_contract(model, contract)
    return model
