"""Example graphs with made-up weights, which would be tedious to spell out."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod


def example(inputs: str, nodes: str, *, opset: int = 21, **constants: float | list[int] | tuple[int, ...]) -> str:
    """ONNX text whose output is `y`, with the type of the first input.

    A constant is a number, a list of int64, or the shape of weights. Those are positive if named `var`.
    """
    dtype, declared = inputs.partition("[")[0], []
    for seed, (name, given) in enumerate(constants.items()):
        if isinstance(given, tuple):
            weights = _weights(prod(given), seed, positive=name == "var")
            declared.append(f"{dtype}{list(given)} {name} = {_braced(weights)}")
        elif isinstance(given, list):
            declared.append(f"int64[{len(given)}] {name} = {_braced(given)}")
        else:
            declared.append(f"{dtype} {name} = {_braced([given])}")
    return f"opset{opset} ({inputs}) => ({dtype}[] y) <{', '.join(declared)}> {{ {nodes} }}"


def _weights(count: int, seed: int, positive: bool) -> list[float]:
    """Multiples of an eighth, which every float type holds exactly. None of them is 0."""
    eighths = [(7 * index + 5 * seed) % 13 + 1 for index in range(count)]
    return [(k if positive or k % 3 else -k) / 8 for k in eighths]


def _braced(numbers: Iterable[float]) -> str:
    return "{" + ", ".join(map(str, numbers)) + "}"
