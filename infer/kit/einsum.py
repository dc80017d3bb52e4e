"""The labels that an Einsum's equation gives to the axes of its tensors."""

from __future__ import annotations

from typing import TypeAlias

from ..solver import Site

EinsumLabels: TypeAlias = tuple[str | int, ...]


def einsum_labels(node: Site) -> tuple[list[EinsumLabels], EinsumLabels]:
    """Those of each input and of the output, for a node whose operator rule has accepted its equation."""
    given, arrow, wanted = node.attr("equation").replace(" ", "").partition("->")
    if not arrow:
        once = sorted(letter for letter in given if letter.isalpha() and given.count(letter) == 1)
        wanted = "..." * ("..." in given) + "".join(once)
    inputs = [_spelled(term, tensor.rank) for term, tensor in zip(given.split(","), node.inputs)]
    return inputs, _spelled(wanted, node.output.rank)


def _spelled(term: str, rank: int) -> EinsumLabels:
    """The axes under an ellipsis are numbered from the last, as they broadcast."""
    before, _, after = term.partition("...")
    return (*before, *reversed(range(rank - len(before) - len(after))), *after)
