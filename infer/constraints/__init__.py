"""Conditions on sizes: a store that forks, adds, simplifies and decides them, and a search that satisfies them."""

from .deadline import OutOfTime, check_time, time_limit
from .search import Satisfiability, related, satisfy, z3_check, z3_solver
from .store import Assumed, Constraint, Contradiction, Store
from .symbols import Role, Symbols

__all__ = [
    "Assumed", "Constraint", "Contradiction", "OutOfTime", "Role", "Satisfiability", "Store", "Symbols", "check_time",
    "related", "satisfy", "time_limit", "z3_check", "z3_solver",
]  # fmt: skip
