"""The constraint store, the tensors whose facts it refines, and the worklist that runs the operators' rules."""
