"""Rules for operators that work element by element: arithmetic, casts and logic."""
