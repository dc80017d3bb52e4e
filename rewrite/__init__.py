"""Rewriting ONNX models by rules that read symbolic facts, with every patch re-checked."""

from .driver.passes import Pass
from .driver.pipeline import optimize, run
from .driver.registry import PassManager, model_pass, node_pass, register, rule
from .driver.result import Result
from .errors import RuleError
from .ir.graph import Node, Value
from .match.matching import Match
from .match.patterns import Any, Call, Const, Imm, NewParameter, NewTensor, NoneOf, OneOf, Prim
from .match.search import GraphMatcher
from .patch.builder import Builder
from .patch.definition import Rule
from .patch.patch import Patch, Record, Verdict

__all__ = [
    "Any", "Builder", "Call", "Const", "GraphMatcher", "Imm", "Match", "NewParameter", "NewTensor", "Node", "NoneOf",
    "OneOf", "Pass", "PassManager", "Patch", "Prim", "Record", "Result", "Rule", "RuleError", "Value", "Verdict",
    "model_pass", "node_pass", "optimize", "register", "rule", "run",
]  # fmt: skip
