"""Running rules and passes over a model."""
