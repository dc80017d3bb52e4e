"""Facts as people type them."""

import math
import random

import numpy as np
import pytest
from onnx import TensorProto

from infer.dims import symbol
from infer.errors import ParseError
from infer.facts import InferenceFact, ShapeFactoid, TypeFactoid, ValueFactoid
from tests.infer.dims.trees import EFFORT

n, x = symbol("n"), symbol("x")
parse, of = InferenceFact.parse, InferenceFact.of


@pytest.mark.parametrize("dtype", ["", "float32", "f32", "FLOAT", "float", "fp32", "tensor(float)", "torch.float32"])
@pytest.mark.parametrize(
    "form",
    [
        "[{},3,224,{}]",
        " [ {} , 3, 224, {} ] ",
        "({}, 3, 224, {})",
        " {},3,224,{}",
        " {}x3x224x{}",
        " {} x 3 x 224 x {}",
        ":{}x3x224x{}",
        "[{}x3x224x{}]",
        " {}\xd73\xd7224\xd7{}",
    ],
)
def test_spellings(dtype, form):
    form = form if dtype else form.lstrip(":")
    for word, dim in {"1": 1, "0": 0, "?": None, "_": None, "-1": None, "None": None, "N": symbol("N")}.items():
        assert parse(dtype + form.format(word, word)) == of("float32" if dtype else None, [dim, 3, 224, dim]), word


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("int64[]", of("int64", [])),
        ("(3,)", of(None, [3])),
        ("5", of(None, [5])),
        ("bool", of("bool")),
        ("?", of()),
        ("u8[n, ...]", of("uint8", [n, ...])),
        ("[X - x - 1]", of(None, [symbol("X") - x - 1])),
        ("[max(n, 1)]", of(None, ["max(n, 1)"])),
        ("1x3xHxW", of(None, [1, 3, "H", "W"])),
        ("(n + 1) // 2, 3", of(None, [(n + 1) // 2, 3])),
        ("int64[] = 4", InferenceFact.from_array(np.int64(4))),
    ],
)
def test_other_forms(source, expected):
    assert parse(source) == expected


def test_text_parses_back():
    rng = random.Random(1)
    elements = {
        0: (1, n, 2.5, True, n >= 2, "a"),
        TensorProto.INT64: (0, -1, 2**63 - 1, n - 1, n // 2),
        TensorProto.FLOAT: (0.5, -math.inf, math.nan, float(np.float32(1e-20)), n + 1),
        TensorProto.BOOL: (True, False, n >= 2),
        TensorProto.STRING: ("", "?", "a, b]", "it's \"=\\\n\0"),
    }
    for _ in range(500 * EFFORT):
        dtype, count = rng.choice(list(elements)), rng.randint(0, 3)
        listed = tuple(rng.choices((None, *elements[dtype]), k=count))
        value = rng.choice((ValueFactoid(), ValueFactoid(listed), ValueFactoid(fill=rng.choice(elements[dtype]))))
        dims = [*rng.choices((None, 1, x, n * x + 1, (n + 3) // 4), k=rng.randint(0, 2)), count]
        fact = InferenceFact(TypeFactoid(dtype), ShapeFactoid(tuple(dims), rng.random() < 0.3), value)
        assert parse(str(fact)) == fact, str(fact)
    for dtype in TensorProto.DataType.values():
        assert parse(str(of(dtype))) == of(dtype)


@pytest.mark.parametrize(
    "marked",
    [
        "^flaot32[1]",
        "float32^[1, 3",
        "float32[1, 3^)",
        "float32[1, ^, 3]",
        "float32[1, n ^/ 2]",
        "float32[1, ^-2]",
        "float32[^..., 3]",
        "float32[1] ^2",
        "float32[2, ^1.5]",
        "int8[1] = [^300]",
        "int64[3] = ^[1, 2]",
        "string[1] = [^abc]",
        "[1, ^\0]",
        "^",
    ],
)
def test_the_caret_is_under_the_fault(marked):
    with pytest.raises(ParseError) as caught:
        parse(marked.replace("^", ""))
    assert caught.value.position == marked.index("^")


@pytest.mark.parametrize(
    "source",
    ["[" * 5000 + "]" * 5000, f"[{f'{2**62},' * 400}] = [1]", "string = " + "-" * 9000 + "'a'", "'\\" * 20_000],
    ids=range(4),
)
def test_huge_texts_are_refused(source):
    with pytest.raises(ParseError):
        parse(source)


def test_any_text_gives_a_fact_or_a_parse_error():
    rng = random.Random(2)
    starts = ["", "f32[n, 3, ?, ...]", "1x3x4", "int8[2] = [n, 3]", "string[] = 'a'", "bool = all(n > 1)", "? = 1.5"]
    starts += [f"{name}[1] = [1.0]" for name in ("float8e8m0", "complex64", "bfloat16", "int4", "float4e2m1")]
    junk = [*"()[]{},.:'\"\\#=<-*/?_xX09 \t\n\0\xa0\xd7\xb2\u0663\u2026\ud800\U0001f600", "all(", "e999", "nan", "\\N"]
    for _ in range(4000 * EFFORT):
        source = rng.choice(starts)
        for _ in range(rng.randint(1, 3)):
            at = rng.randint(0, len(source))
            source = source[:at] + rng.choice(junk) + source[at + rng.randint(0, 2) :]
        try:
            assert str(parse(source))
        except ParseError as error:
            assert 0 <= error.position <= len(error.text), source
