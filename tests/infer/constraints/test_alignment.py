"""Floors of a size with restricted remainders, and the way back for reading."""

import random

from infer.constraints.alignment import alignment
from infer.dims import evaluate, symbol
from infer.solving.symbol_names import SymbolNames
from tests.infer.constraints.stores import add, new_store
from tests.infer.dims.trees import EFFORT, Trees, cases, meaningful


def test_floors_and_spreads_keep_their_value():
    rng = random.Random(1)
    for _ in range(300 * EFFORT):
        period = rng.choice((2, 3, 4, 6, 8, 12, 32))
        residues = tuple(sorted(rng.sample(range(period), rng.randint(1, min(period - 1, 4)))))
        aligned, shift, divisor = alignment("n", period, residues), rng.randint(-9, 40), rng.choice((1, 2, 3, 4, 8, 64))
        floor, spread = aligned.floor(shift, divisor), aligned.spread(divisor)
        for n in (n for n in range(4 * period) if n % period in residues):
            assert floor is None or evaluate(floor, {"n": n}) == (n + shift) // divisor
            assert spread is None or evaluate(spread, {"n": n}) == divisor * evaluate(aligned.base, {"n": n})


def test_a_dim_is_shown_with_the_value_it_has():
    trees = Trees(2, "ab")
    for source, dim in cases(trees, Trees.dim, 400):
        period, first, count = trees.choice((2, 4, 6, 8, 32)), trees.randint(0, 8), trees.choice((1, 1, 2, 3))
        store = add(new_store(), f"(a + {first}) % {period} < {count}", "b % 4 == 0")
        shown = SymbolNames(store.symbols).dim(store.simplify(dim), store)
        points = [{"a": a, "b": 4 * trees.randint(0, 5)} for a in range(70) if (a + first) % period < count]
        for sizes, expected in meaningful(source, points):
            assert evaluate(shown, sizes) == expected, (source, first, period, count, sizes)


def test_equal_floors_get_one_form_and_read_plainly():
    a, store = symbol("a"), add(new_store(), "a % 32 == 0")
    assert store.simplify(2 * ((a + 15) // 16)) == store.simplify((a + 1) // 8)
    shown = [SymbolNames(store.symbols).dim(store.simplify(dim), store) for dim in (a, (a + 7) // 8)]
    assert shown == [a, a // 8]
