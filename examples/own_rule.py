"""A rule of one's own: factoid rewrite examples/squares.onnxtxt --plugin examples/own_rule.py --check"""

from rewrite import Any, Builder, Call, Imm, Match, Value, rule


@rule(
    Call("Pow", Any("x", "float32"), Imm(2.0)),
    examples="(float[N,3] x) => (float[N,3] y) <float two = {2}> { y = Pow(x, two) }",
)
def square_by_multiplying(m: Match, new: Builder) -> Value:
    """A square is a product."""
    return new.Mul(m["x"], m["x"])
