"""The store against trying every combination of small sizes."""

from itertools import product

import pytest

from infer.constraints.store import Contradiction
from infer.constraints.symbols import Role
from infer.dims import evaluate, holds, symbol
from infer.dims.bounds import PROOF_STEPS, Bounds
from tests.infer.constraints.stores import add, new_store
from tests.infer.dims.trees import EFFORT, Trees, build, value

GRID = [dict(zip("abc", sizes)) for sizes in product((0, 1, 2, 3, 4, 5, 6, 8), repeat=3)]
USUAL = [
    "{x} == {y} + {k}",
    "{x} == {y} + {z}",
    "{x} == {k}",
    "{x} >= {k}",
    "{x} <= {k}",
    "{x} <= {y}",
    "{x} + {y} >= {k}",
    "{x} + {y} <= {z} + {k}",
    "{x} + {y} + {z} >= {k} + 3",
    "{x} % {m} == 0",
    "{x} % 4 != {m}",
    "{x} * {y} == {m} * {z}",
    "{m} * {x} == {y} + {k}",
    "({x} + 1) // 2 == {y} // {m}",
    "{x} == {y} or {x} == 1 or {y} == 1",
    "max({x}, {y}) + min({x}, {z}) >= {k}",
    "max({x}, {y}) == {z} + {m}",
    "{x} // ({y} + 1) + {z} <= {k}",
    "{x} * max({y}, {z}) >= {y} * {m}",
]


def constraint(trees, witness):
    """Usually one that `witness` meets, so that long sets stay possible."""
    while True:
        x, y, z = trees.sample("abc", 3)
        source = trees.choice(USUAL).format(x=x, y=y, z=z, k=trees.randint(0, 6), m=trees.randint(2, 4))
        source = trees.condition(trees.randint(1, 2)) if trees.random() < 0.35 else source
        if build(source) is not None and (value(source, witness) or trees.random() < 0.05):
            return source


def check_answers(store, trees, allowed, sources):
    for source in (trees.dim(2), trees.dim(3), trees.condition(), constraint(trees, trees.choice(GRID)), *sources):
        if (item := build(source)) is not None:
            is_dim = not isinstance(item, bool) and not hasattr(item, "parts") and not hasattr(item, "relation")
            simple = store.simplify(item) if is_dim else store.view.condition(item)
            for sizes in trees.sample(allowed, min(len(allowed), 12)):
                expected = value(source, sizes)
                assert expected is None or evaluate(simple, sizes) == expected, (sources, source, sizes)
                assert expected is None or is_dim or store.decide(item) in (None, expected)


def check_equivalence(store, truths, sources):
    logged, known = [entry.condition for entry in store.log if not entry.derived], store.conditions()
    assert all(store.known.solved.keys().isdisjoint(getattr(c, "symbols", ())) for c in known), sources
    known += [build(f"{name} == ({dim})") for name, dim in store.known.solved.items()]
    for sizes, expected in truths:
        assert all(holds(condition, sizes) for condition in logged) is expected, (sources, sizes)
        assert all(holds(condition, sizes) for condition in known) is expected, (sources, sizes)


@pytest.mark.parametrize("seed", range(4))
def test_a_store_says_exactly_what_was_added(seed):
    trees = Trees(seed, linear=seed % 2 == 0, broadcasts=False)
    for _ in range(90 * EFFORT):
        witness = trees.choice(GRID)
        sources = [constraint(trees, witness) for _ in range(trees.randint(2, 7))]
        roles = [trees.choice((Role.NAMED, Role.NAMED, Role.UNNAMED, Role.DATA, Role.UNKNOWN)) for _ in "abc"]
        rows = [(sizes, [value(source, sizes) for source in sources]) for sizes in GRID]
        truths = [(sizes, all(row)) for sizes, row in rows if None not in row]
        allowed = [sizes for sizes, true in truths if true]
        try:
            store = add(new_store(roles), *sources)
        except Contradiction:
            assert not allowed, (sources, roles)
            continue
        check_equivalence(store, truths, (sources, roles))
        check_answers(store, trees, allowed, sources)


def test_broadcasts_simplify_rightly_wherever_they_have_a_meaning():
    trees = Trees(4)
    for _ in range(100 * EFFORT):
        witness = trees.choice(GRID)
        sources = [constraint(trees, witness) for _ in range(3)]
        if allowed := [sizes for sizes in GRID if all(value(source, sizes) for source in sources)]:
            check_answers(add(new_store(), *sources), trees, allowed, [*sources, "broadcast(broadcast(a, b), c)"])


def test_forks_do_not_affect_each_other():
    def state(store):
        return repr((store.known, store.log, [store.simplify(symbol(name)) for name in "abc"]))

    trees = Trees(5, broadcasts=False)
    for _ in range(80 * EFFORT):
        witness = trees.choice(GRID)
        sources = [source for _ in range(6) if value(source := constraint(trees, witness), witness)]
        parent = add(new_store(), *sources[:2])
        child, sibling = parent.fork(), parent.fork()
        before = state(parent), state(sibling)
        add(child, *sources[2:4])
        assert (state(parent), state(sibling)) == before
        after = state(child)
        add(parent, *sources[4:])
        assert (state(child), state(sibling)) == (after, before[1])
        assert parent.conditions() == add(new_store(), *sources[:2], *sources[4:]).conditions()


def test_a_restated_condition_is_not_taken_to_follow_from_its_old_self():
    store = add(new_store(), "a <= 3", "a + b + c >= 5", "a == 3")
    assert not all(holds(condition, {"b": 1, "c": 0}) for condition in store.conditions())


def test_a_sum_is_solved_for_its_total():
    assert add(new_store(), "b + c == a").known.solved == {"a": symbol("b") + symbol("c")}


def test_many_overlapping_sums_do_not_make_proofs_explode(monkeypatch):
    sufficient, opened = Bounds._sufficient, []
    monkeypatch.setattr(Bounds, "_sufficient", lambda *args: opened.append(1) or sufficient(*args))
    store = add(new_store(), *[f"{k} * a + b * c >= {k + 1} * b + c + 2" for k in range(1, 12)], "a + b <= 2 * c")
    opened.clear()
    assert store.decide(build("a * b + c >= 7 * a + b")) is None
    assert 0 < len(opened) <= 2 * PROOF_STEPS
