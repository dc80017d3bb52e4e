"""Proving each patch on the model that it is made for."""

from .prover import PatchProver, describe, proving_gate

__all__ = ["PatchProver", "describe", "proving_gate"]
