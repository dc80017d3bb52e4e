"""The tensors whose facts the solver refines, and the worklist that runs the operators' rules."""
