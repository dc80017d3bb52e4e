"""Small models to try a rule on: grown from its pattern, and varied from those that it fires on."""

from .generator import InstanceGenerator

__all__ = ["InstanceGenerator"]
