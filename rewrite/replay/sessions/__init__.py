"""A model inside a runtime, in the worker, and the files that hold its weights meanwhile."""
