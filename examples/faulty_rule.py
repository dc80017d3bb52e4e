"""A rule that the re-check stops: factoid rewrite examples/squares.onnxtxt --plugin examples/faulty_rule.py"""

from rewrite import Any, Builder, Call, Const, Match, Value, rule


@rule(Call("Slice", Any("x"), Const("starts"), Const("ends")))
def drop_long_slice(m: Match, new: Builder) -> Value | None:
    """Takes a Slice from 0 to a large end for the whole tensor, which it is only while the tensor is short."""
    if m["starts"].ints == [0] and m["ends"].ints[0] >= 4096:
        return m["x"]
    return None
