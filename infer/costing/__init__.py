"""What a model costs, as formulas over its input sizes: multiply-adds, stored weights and peak memory."""

from .totals import Cost, CostNote, CostShare, MemoryPeak, cost_of

__all__ = ["Cost", "CostNote", "CostShare", "MemoryPeak", "cost_of"]
