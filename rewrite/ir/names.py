"""The names of operators, and of a model's values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from onnx import GraphProto

from infer import UsageError
from infer.graph import graphs_in


def operator_name(domain: str, op_type: str) -> str:
    """`Relu`, or `com.microsoft::Gelu` outside the standard domain, as inference prints it."""
    return f"{domain}::{op_type}" if domain else op_type


def dotted_name(domain: str, op_type: str) -> str:
    """`com.microsoft.Gelu`, as ONNX text has it. It is understood wherever an operator is named."""
    return f"{domain}.{op_type}" if domain else op_type


def split_operator(name: str) -> tuple[str, str]:
    """The domain and the operator, from either spelling."""
    domain, _, op_type = name.partition("::") if "::" in name else name.rpartition(".")
    return "" if domain == "ai.onnx" else domain, op_type


def operator_set(names: Iterable[str]) -> frozenset[str]:
    """The names as they are, except that the standard domain is left out where it is spelled."""
    found = set()
    for name in names:
        if not isinstance(name, str):
            raise UsageError(f"an operator is named as in 'Conv' or 'com.microsoft::Gelu', not by {name!r}")
        domain, op_type = split_operator(name)
        found.add(name if domain else op_type)
    return frozenset(found)


def annotated_names(graph: GraphProto) -> frozenset[str]:
    """The tensors that quantization annotations describe, and their scales and zero points."""
    names = set()
    for body in graphs_in(graph):
        for annotation in body.quantization_annotation:
            names |= {annotation.tensor_name, *(entry.value for entry in annotation.quant_parameter_tensor_names)}
    return frozenset(names - {""})


class UniqueNames:
    """Hands out each name once."""

    def __init__(self) -> None:
        self._taken = {""}
        self._numbers: Counter[str] = Counter()

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._numbers[wanted] += 1
            name = f"{wanted}_{self._numbers[wanted]}"
        self._taken.add(name)
        return name
