"""Rewriting ONNX models by rules that read symbolic facts, with every patch re-checked."""

from .builder import Builder
from .definition import Rule
from .errors import RuleError
from .graph import Node, Value
from .matching import Match
from .passes import Pass, PassManager
from .patch import Patch, Record, Verdict
from .patterns import Any, Call, Const, Imm, NewParameter, NewTensor, NoneOf, OneOf, Prim
from .pipeline import Result, optimize, run
from .registry import model_pass, node_pass, register, rule
from .search import GraphMatcher

__all__ = [
    "Any", "Builder", "Call", "Const", "GraphMatcher", "Imm", "Match", "NewParameter", "NewTensor", "Node", "NoneOf",
    "OneOf", "Pass", "PassManager", "Patch", "Prim", "Record", "Result", "Rule", "RuleError", "Value", "Verdict",
    "model_pass", "node_pass", "optimize", "register", "rule", "run",
]  # fmt: skip
