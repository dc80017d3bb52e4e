"""Classes of operators that the rules, the patch checks and the prover must agree on.

The prover's kernel imports this module, so it imports nothing else of `rewrite`.
"""

from __future__ import annotations

from infer.graph import BOOL, INTEGER_RANGES

_RANDOM = frozenset({"Bernoulli", "Multinomial", "Sampling"})

_STEP_FUNCTIONS = frozenset(
    {"Binarizer", "BitCast", "Ceil", "Floor", "Hardmax", "Mod", "Range", "Round", "Shrink", "Sign", "ThresholdedRelu"}
)
"""These jump even where their results are floats."""


def may_be_random(op_type: str) -> bool:
    """Whether two runs on equal inputs may differ.

    It goes by the name in any domain, so that ONNX Runtime's BiasDropout and a user's RandomCrop count. A Dropout
    counts too, although it is random only while training.
    """
    return op_type in _RANDOM or op_type.startswith("Random") or op_type.endswith("Dropout")


def amplifies_rounding(op_type: str, output_type: int | None) -> bool:
    """Whether a change in the last bit of a float input can move the output by a whole step.

    That holds for whatever makes integers or truth values of floats: comparisons, Cast, ArgMax and QuantizeLinear, for
    example. Shape and Size do not read the elements.
    """
    if op_type in ("Shape", "Size"):
        return False
    return op_type in _STEP_FUNCTIONS or output_type == BOOL or output_type in INTEGER_RANGES
