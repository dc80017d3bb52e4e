"""The gate for an exported model: frozen sizes, mixed samples, false declarations, a range of sizes, operators."""

from .findings import CheckResult, Diagnosis
from .gate import check_solution

__all__ = ["CheckResult", "Diagnosis", "check_solution"]
