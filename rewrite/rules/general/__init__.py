"""Rules for any operator: folding constants, and dropping work that is done twice or not needed."""
