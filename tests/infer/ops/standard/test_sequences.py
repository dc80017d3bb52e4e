import numpy as np
import pytest

import infer
from infer.errors import ConflictError
from tests.infer.ops.control_flow import dims, graph, sound, texts
from tests.oracle import check, meets, parse, session

PAIR = "float[n,k] x, float[m,k] w"


def constant(name, value):
    return f"{name} = Constant<value_int{'s' * isinstance(value, list)} = {value}>()"


@pytest.mark.parametrize("position", [-2, -1, 0, 1, 2])
def test_listed_items_keep_their_own_shapes(position):
    nodes = f"""{constant("p", position)} t = Transpose(x) pair = SequenceConstruct(x, w)
        three = SequenceInsert(pair, t, p) y = SequenceAt(three, one) rest = SequenceErase(three, p)
        less = SequenceErase(rest) z = SequenceAt(less, zero) count = SequenceLength(three)"""
    analysis = sound(graph(PAIR, "y, z", nodes), sizes=(0, 1, 3), exact=True)
    assert analysis.fact("count").value.elements == (3,)


@pytest.mark.parametrize("use", ["SequenceAt(s, p)", "SequenceErase(s, p)", "SequenceInsert(s, x, p)"])
@pytest.mark.parametrize("position", [-3, 0, 2])
def test_a_position_must_be_in_range(use, position):
    sound(graph("float[n,k] x", "y", f"{constant('p', position)} s = SplitToSequence(x) y = {use}"), exact=True)


def test_a_position_that_depends_on_data_or_sizes():
    nodes = "s = SequenceConstruct(x, w) y = SequenceAt(s, p) q = Size(v) z = SequenceAt(s, q) e = SequenceErase(s, p)"
    for position in (0, -1):
        text = graph(f"{PAIR}, int64 p, float[j] v", "y, z", nodes)
        assert dims(sound(text, given={"p": position}, resolved=False, exact=True), "y")[1] == "k"


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("rows", ["n", "5"])
@pytest.mark.parametrize("split", ["", ", one", ", two"])
def test_splitting_evenly(keepdims, axis, rows, split):
    nodes = f"""s = SplitToSequence<axis={axis}, keepdims={keepdims}>(x{split}) {constant("last", -1)}
        a = SequenceAt(s, zero) b = SequenceAt(s, last) y = ConcatFromSequence<axis={axis}>(s)"""
    # With a scalar split, onnx's own inference keeps an axis that the runtime drops.
    sound(graph(f"float[{rows},k] x", "a, b, y", nodes), exact=True, full_check=bool(keepdims or not split))


def test_splitting_by_listed_sizes():
    nodes = """rows = Shape<end=1>(x) rest = Sub(rows, two) first = Add(at1, one) sizes = Concat<axis=0>(first, rest)
        s = SplitToSequence<keepdims=0>(x, sizes) y = SequenceAt(s, one) z = ConcatFromSequence<axis=0>(s)"""
    analysis = sound(graph("float[n,k] x", "y, z", nodes), exact=True)
    assert dims(analysis, "y") == ["n - 2", "k"] and dims(analysis, "z") == ["n", "k"]


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("sizes", ["int64", "int64[2]", "int64[j]"])
def test_splitting_by_sizes_that_are_data(keepdims, sizes):
    nodes = f"s = SplitToSequence<keepdims={keepdims}>(x, v) y = SequenceAt(s, zero) count = SequenceLength(s)"
    text = graph(f"float[n,k] x, {sizes} v", "y", nodes)
    sound(text, given={"v": 1}, resolved=False, sizes=(0, 1, 2, 3), full_check=bool(keepdims or "[" in sizes))


@pytest.mark.parametrize("new_axis", [0, 1])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_joining_listed_items(axis, new_axis):
    nodes = f"s = SequenceConstruct(x, w, x) y = ConcatFromSequence<axis={axis}, new_axis={new_axis}>(s)"
    sound(graph("float[n,k] x, float[m,j] w", "y", nodes), sizes=(0, 1, 2), exact=True)


def test_sizes_pass_through_a_sequence():
    nodes = """shape = Shape(x) s = SplitToSequence<keepdims=0>(shape) n = SequenceAt(s, zero) t = SequenceInsert(s, n)
        target = ConcatFromSequence<axis=0, new_axis=1>(t) y = ConstantOfShape(target)"""
    assert dims(sound(graph("float[n,k] x", "y", nodes)), "y") == ["n", "k", "n"]


def test_mapping():
    nodes = """s = SplitToSequence<keepdims=0>(x) t = SplitToSequence<keepdims=0>(w)
        u, v = SequenceMap(s, t, x) <body = g (float[] a, float[] b, float[] c) => (float[] p, int64[] q) {
            p = Concat<axis=0>(a, b) q = NonZero(c) }>
        count = SequenceLength(v)"""
    analysis = sound(graph(PAIR, "u, v", nodes), exact=True)
    assert str(analysis.fact("u")) == "sequence(float32[2*k])[n]" and str(analysis.fact("v").element) == "int64[2, ?]"


def test_a_mapped_body_requires_nothing_of_an_empty_sequence():
    nodes = "s = SplitToSequence(x) u = SequenceMap(s) <body = g (float[] a) => (float[] p) { p = MatMul(a, w) }>"
    sound(graph("float[n,k] x, float[3,2] w", "u", nodes), exact=True)


def test_a_sequence_input_has_one_length_and_items_of_their_own_sizes():
    nodes = "a = SequenceAt(s, zero) b = SequenceAt(s, one) y = ConcatFromSequence<axis=0, new_axis=0>(s)"
    model = parse(graph("seq(float[?,3]) s", "a, b, y, c, d", nodes + " c = SequenceLength(s) d = SequenceLength(s)"))
    analysis = infer.analyze(model)
    results = session(model).run(None, {"s": [np.ones((rows, 3), "f") for rows in (1, 2, 4)]})
    assert all(meets(analysis.fact(name), result, {}) for name, result in zip("abycd", results))
    assert len({analysis.fact(name).dims[0] for name in "aby"}) == 3
    assert analysis.fact("c") == analysis.fact("d") and analysis.fact("c").value.elements


@pytest.mark.parametrize(
    "nodes",
    [
        "s = SequenceEmpty() y = ConcatFromSequence<axis=0>(s)",
        "s = SequenceEmpty() y = SequenceErase(s)",
        "s = SequenceEmpty<dtype=7>() y = SequenceInsert(s, x)",
        "s = SequenceConstruct(x, x) y = SequenceAt(s, two)",
        "y = SequenceLength(x)",
        "o = Optional<type=float[]>() y = OptionalGetElement(o)",
    ],
)
def test_what_cannot_run_is_a_conflict(nodes):
    with pytest.raises(ConflictError):
        infer.analyze(parse(graph("float[n] x", "y", nodes)))


def test_optionals():
    nodes = """o = Optional(x) y = OptionalGetElement(o) z = OptionalGetElement(x) has = OptionalHasElement(o)
        none = Optional<type=float[]>() lacks = OptionalHasElement(none) plain = OptionalHasElement(x)
        s = SequenceConstruct(x) p = Optional(s) t = OptionalGetElement(p) u = SequenceAt(t, zero)"""
    analysis = check(graph("float[n] x", "y", nodes))
    assert [analysis.fact(name).value.elements for name in ("has", "lacks", "plain")] == [(True,), (False,), (True,)]


def test_an_optional_input_may_be_empty():
    nodes = """has = OptionalHasElement(o) y = If(has) <then_branch = g () => (a) { a = OptionalGetElement(o) },
        else_branch = g () => (b) { b = Relu(x) }>"""
    analysis = infer.analyze(parse(graph("optional(float[n,3]) o, float[n,3] x", "y", nodes)))
    assert analysis.fact("has").value.elements is None
    assert dims(analysis, "y") == ["n", "3"] and texts(analysis.requirements) == []
