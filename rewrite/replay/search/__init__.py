"""The parts of the search for a counterexample: its budget, and making one small and saying where it begins."""
