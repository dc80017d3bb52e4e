"""Conditions on sizes: a store that forks, adds, simplifies and decides them, and a search that satisfies them."""

from .search import related, satisfy, z3_solver
from .store import Assumed, Constraint, Contradiction, Store
from .symbols import Role, Symbols

__all__ = ["Assumed", "Constraint", "Contradiction", "Role", "Store", "Symbols", "related", "satisfy", "z3_solver"]
