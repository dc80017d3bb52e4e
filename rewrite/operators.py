"""Classes of operators that the rules, the patch checks and the prover must agree on.

The prover's kernel imports this module, so it imports nothing else of `rewrite`.
"""

from __future__ import annotations

_RANDOM = frozenset({"Bernoulli", "Multinomial", "Sampling"})

FUSING_OPSET = 23
"""The first that has Attention, RotaryEmbedding and RMSNormalization."""


def may_be_random(op_type: str) -> bool:
    """Whether two runs on equal inputs may differ.

    It goes by the name in any domain, so that ONNX Runtime's BiasDropout and a user's RandomCrop count. A Dropout
    counts too, although it is random only while training.
    """
    return op_type in _RANDOM or op_type.startswith("Random") or op_type.endswith("Dropout")
