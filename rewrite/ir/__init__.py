"""The mutable graph: reading it from a solved model, editing it, and writing it."""
