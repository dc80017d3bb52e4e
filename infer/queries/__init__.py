"""Questions about an analysed model: which tensors, is it so, which sizes."""

from .questions import Proof, Sizes

__all__ = ["Proof", "Sizes"]
