import pytest

from rewrite.proof import Grade, verify
from tests.oracle import input_symbols, parse, session, size_grid
from tests.rewrite.proof.audit import differs_at, real_run, unaided
from tests.rewrite.proof.pairs import DIFFERENT, EXACT, REALS, ROUNDED

GRADED = [
    pytest.param(*entry.values, grade, id=entry.id)
    for entries, grade in ((EXACT, Grade.EXACT), (REALS, Grade.REALS), (ROUNDED, Grade.ROUNDED))
    for entry in entries
]


@pytest.mark.parametrize("before, after, grade", GRADED)
def test_an_equivalent_pair_is_proved(before, after, grade):
    assert differs_at(before, after, size_grid(input_symbols(before), (1, 2, 5), 6)) is None
    outcome = verify(before, after)
    assert (outcome.verdict, outcome.grade) == ("proved", grade), outcome


@pytest.mark.parametrize("before, after", DIFFERENT)
def test_a_different_pair_is_not_proved_even_without_runs(before, after):
    assert unaided(before, after).verdict == "unknown"


@pytest.mark.parametrize("before, after", DIFFERENT)
def test_a_different_pair_is_refuted_by_inputs_that_show_it(before, after):
    outcome = verify(before, after)
    assert outcome.verdict == "refuted", outcome
    found = outcome.counterexample
    old, new = (real_run(session(model), found.inputs) for model in (before, after))
    if found.failure:
        assert old is not None and new is None
    elif found.output.index is None:
        assert old["y"].shape != new["y"].shape
    else:
        values = [run["y"][found.output.index] for run in (old, new)]
        assert values[0] != values[1]
        assert values == pytest.approx([found.output.before, found.output.after], nan_ok=True)


@pytest.mark.parametrize("trips", ["three", "n"])
def test_a_loop_that_gives_out_its_counter_itself_is_not_one_that_copies_it(trips):
    """ONNX Runtime goes on counting in the tensor that it has given out."""
    text = """g(float[N] x) => (y) <int64 three = {3}> { n = Size(x)
        y = Loop(%s, ) <body = b(int64 i, bool c) => (bool d, int64 %s) { d = Identity(c) %s }> }"""
    text = text.replace(", )", ', "")')
    copied, bare = parse(text % (trips, "j", "j = Identity(i)")), parse(text % (trips, "i", ""))
    assert differs_at(copied, bare, [{"N": 3}]) is not None
    assert unaided(copied, bare).verdict == "unknown"
