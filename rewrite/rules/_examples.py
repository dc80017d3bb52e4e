"""Example graphs with made-up weights, which would be tedious to spell out."""

from __future__ import annotations

from math import prod

from ..patch.definition import EXAMPLE_OPSET


def example(
    inputs: str, nodes: str, *, opset: int = EXAMPLE_OPSET, **constants: float | list[int] | tuple[int, ...]
) -> str:
    """ONNX text whose output is `y`, with the type of the first input.

    A constant is a number, a list of int64, or the shape of weights. Those are positive if named `var`.
    """
    dtype, declared = inputs.partition("[")[0], []
    for seed, (name, given) in enumerate(constants.items()):
        if isinstance(given, tuple):
            eighths = [(7 * at + 5 * seed) % 13 + 1 for at in range(prod(given))]
            numbers = [(-k if k % 3 == 0 and name != "var" else k) / 8 for k in eighths]
            declared.append(f"{dtype}{list(given)} {name} = {{{str(numbers)[1:-1]}}}")
        elif isinstance(given, list):
            declared.append(f"int64[{len(given)}] {name} = {{{str(given)[1:-1]}}}")
        else:
            declared.append(f"{dtype} {name} = {{{given}}}")
    return f"opset{opset} ({inputs}) => ({dtype}[] y) <{', '.join(declared)}> {{ {nodes} }}"
