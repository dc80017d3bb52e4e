"""The solver as other packages use it: solve a whole model under statements, or infer one node in a store."""

from ..facts.containers import map_symbolic
from ..ops.control.shadowing import check_all_shadowing
from ..solver import Engine, Scope, Site, Sketch, State, Tensor, fact_of, simplified, stored_state, unify_states
from .collector import PausedCollector
from .contract import (
    CONTRACT_KEY,
    Contract,
    as_free_inputs,
    overridable,
    recorded_contract,
    remove_contract,
    store_contract,
)
from .feeds import FeedSource, InputSet, files_at, read_sets
from .lookup import nodes_named, tensors_named
from .nodes import Environment, InferredNode, NodeSolver, environment_of, has_rule, infer_node
from .requirements import Assumption, Requirement, assumed, required
from .retries import solve
from .solution import Solution, Unsolvable, value_in
from .statements import Axis, FactLike, Statement, Trust, collect
from .stating import stated_condition
from .vocabulary import Vocabulary, no_such

__all__ = [
    "CONTRACT_KEY",
    "Assumption",
    "Axis",
    "Contract",
    "Engine",
    "Environment",
    "FactLike",
    "FeedSource",
    "InferredNode",
    "InputSet",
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
    "Unsolvable",
    "Vocabulary",
    "as_free_inputs",
    "assumed",
    "check_all_shadowing",
    "collect",
    "environment_of",
    "fact_of",
    "files_at",
    "has_rule",
    "infer_node",
    "map_symbolic",
    "no_such",
    "nodes_named",
    "overridable",
    "read_sets",
    "recorded_contract",
    "remove_contract",
    "required",
    "simplified",
    "solve",
    "stated_condition",
    "store_contract",
    "stored_state",
    "tensors_named",
    "unify_states",
    "value_in",
]
