"""The solver as other packages use it: solve a whole model under statements, or infer one node in a store."""

from ..facts.containers import map_symbolic
from ..solver import Engine, Scope, Site, Sketch, State, Tensor, fact_of, simplified, stored_state, unify_states
from .collector import PausedCollector
from .nodes import Environment, InferredNode, NodeSolver, environment_of, has_rule, infer_node
from .requirements import Assumption, Requirement, assumed, required
from .retries import solve
from .solution import Solution
from .statements import FactLike, Statement, Trust, collect
from .vocabulary import Vocabulary, no_such

__all__ = [
    "Assumption",
    "Engine",
    "Environment",
    "FactLike",
    "InferredNode",
    "NodeSolver",
    "PausedCollector",
    "Requirement",
    "Scope",
    "Site",
    "Sketch",
    "Solution",
    "State",
    "Statement",
    "Tensor",
    "Trust",
    "Vocabulary",
    "assumed",
    "collect",
    "environment_of",
    "fact_of",
    "has_rule",
    "infer_node",
    "map_symbolic",
    "no_such",
    "required",
    "simplified",
    "solve",
    "stored_state",
    "unify_states",
]
