"""Why a dim is what it is, why a size is required, and why a model cannot run."""
