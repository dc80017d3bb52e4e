"""The worklist that runs the operators' rules, and the tensors whose facts it refines.

Each module builds on those before it: `state`, `engine`, `tensor_facts`, `relations`, `network`, `wiring`.
"""

from .engine import Context, Engine, Halt, Operator, Pending
from .network import Scope, Site, Tensor, tensor_of
from .state import Sketch, State, fact_of, simplified, stored_state, unify_states
from .tensor_facts import MAX_RANK
from .wiring import add_initializers, add_node, add_nodes

__all__ = [
    "MAX_RANK",
    "Context",
    "Engine",
    "Halt",
    "Operator",
    "Pending",
    "Scope",
    "Site",
    "Sketch",
    "State",
    "Tensor",
    "add_initializers",
    "add_node",
    "add_nodes",
    "fact_of",
    "simplified",
    "stored_state",
    "tensor_of",
    "unify_states",
]
