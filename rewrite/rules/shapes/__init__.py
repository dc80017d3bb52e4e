"""Rules for operators that move, repeat, cut or reduce axes, and for computations on sizes."""
