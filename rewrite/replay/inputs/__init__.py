"""What the inputs of a model stand for, and so which values are ordinary."""
