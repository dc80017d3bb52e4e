"""Cutting out a part of a model that loads and runs alone."""

from .parts import extract
from .result import Extraction

__all__ = ["Extraction", "extract"]
