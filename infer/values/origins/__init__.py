"""Where an input axis is in each tensor, and whether the positions along it are still apart."""
