"""Questions about an analysed model: which tensors, is it so, which sizes."""

from .questions import Proof, Sizes
from .tensorrt import ShapeProfile

__all__ = ["Proof", "ShapeProfile", "Sizes"]
