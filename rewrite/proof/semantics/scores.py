"""Which tensors are terms of the scores of a softmax. Only those are assumed to be far smaller than a mask."""

from __future__ import annotations

from .tensors import SymbolicTensor

_KEEPING_ALL = frozenset({"Expand", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"})


def _terms(tensor: SymbolicTensor) -> list[SymbolicTensor]:
    """The operands whose elements all go into it, as they are or as summands."""
    if tensor.op_type == "Add":
        return list(tensor.inputs)
    return list(tensor.inputs[:1]) if tensor.op_type in _KEEPING_ALL else []


def mark_scores(scores: SymbolicTensor) -> None:
    work = [scores]
    while work:
        tensor = work.pop()
        if not tensor.is_in_scores:
            tensor.is_in_scores = True
            work += _terms(tensor)


def is_made_of_scores(tensor: SymbolicTensor) -> bool:
    """A second model may spread or sum the same terms, and then share the first one's softmax."""
    seen, work = {tensor}, [tensor]
    while work:
        if not (tensor := work.pop()).is_in_scores:
            if not (terms := _terms(tensor)):
                return False
            work += [term for term in terms if term not in seen]
            seen.update(terms)
    return True
