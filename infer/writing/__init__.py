"""Writing an analysis back into a model."""
