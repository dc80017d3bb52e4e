"""Printing and parsing dims and conditions."""

import random

import pytest

from infer.dims import evaluate, parse_condition, parse_dim, symbol, text
from infer.dims.parsing import Names
from infer.errors import ParseError, UsageError
from tests.infer.dims.trees import EFFORT, Trees, cases, meaningful, value

TENSORS = ["x", "input:0", "/enc/layer.0/Add_output_0", "a=b", "out[0]", "out", "123", "in", "a.b", "y (1)", "\xe9/1"]


class Model(Names):
    tensors = TENSORS
    spellings = ("batch size", "3")

    def axis(self, tensor, axis):
        if tensor not in TENSORS:
            raise UsageError(f"no tensor {tensor}")
        return symbol(f"t{TENSORS.index(tensor)}") + axis


@pytest.mark.parametrize(("make", "parse"), [(Trees.dim, parse_dim), (Trees.condition, parse_condition)])
def test_text_has_the_same_value_and_parses_back(make, parse):
    trees = Trees(1)
    for source, item in cases(trees, make, 1000):
        for sizes, expected in meaningful(source, trees.points(4)):
            assert "broadcast" in source or evaluate(parse(source), sizes) == expected, (source, sizes)
            assert parse(text(item)) == item, source
            printed = value(text(item), sizes)
            assert printed == expected or (printed is None and ("if" in source or parse is parse_condition)), source


def test_a_constant_stays_outside_a_symbolic_quotient():
    assert text(symbol("a") // symbol("b") - 1) == "a // b - 1"


@pytest.mark.parametrize("name", TENSORS)
def test_any_tensor_name_takes_an_axis(name):
    own = symbol(f"t{TENSORS.index(name)}")
    assert parse_dim(f"{name}[2]", Model()) == own + 2
    assert parse_dim(f"2*{name}[-1] + '{name}'[1]", Model()) == 3 * own - 1
    assert parse_condition(f"{name}[0]=={name} [0]", Model()) is True


def test_names_are_looked_up_as_typed():
    assert parse_dim("(a.b)[2]", Model()) == parse_dim("a.b[2]", Model())
    assert parse_dim("batch size * 3", Model()) == 3 * symbol("batch size")
    for misspelt in ("/enc/layer.1/Add_output_0", "input:1", "124"):
        with pytest.raises(ParseError, match=f"no tensor {misspelt}") as caught:
            parse_dim(f"1 + {misspelt}[0]", Model())
        assert caught.value.position == 4


@pytest.mark.parametrize(
    "marked",
    [
        "a ^/ 2 > 1",
        "a ^** 2 > 1",
        "a > 2 ^** -1",
        "a > ^9**9**9",
        "a > ^1.55e1",
        "a > ^1e999",
        "a > 1.5 ^GiB",
        "a ^= 2",
        "a + ^* 2 > 1",
        "a > ^1.5",
        "a // ^0 > 1",
        "a > ^\0",
        "\xe9\xe9 + ^$ > 1",
        "a > ^''",
        "a > ^(1",
        "a > 1^)",
        "a > ^sqrt(b)",
        "a > ^__import__('os').getpid()",
        "a > ^broadcast(2, 3)",
        "a > 1 ^# note",
        "a > 1 and ^b",
        "a > ^x[0]",
        "^",
    ],
)
def test_the_caret_is_under_the_fault(marked):
    with pytest.raises(ParseError) as caught:
        parse_condition(marked.replace("^", ""))
    assert caught.value.position == marked.index("^")


def test_large_numbers_as_people_write_them():
    assert list(map(parse_dim, ["2*2**30", "-3**2", "1.5e9", "1e23"])) == [2**31, -9, 1_500_000_000, 10**23]


def nested(template, count, core="a"):
    for index in range(count):
        core = template.format(core, index)
    return core


@pytest.mark.parametrize(
    "source",
    [
        "(" * 4000 + "a" + ")" * 4000,
        "-" * 9000 + "a",
        "a" + "//b" * 400,
        "*".join(f"(a{i}+b{i}+c{i})" for i in range(100)),
        "*".join(["9" * 70] * 100),
        "a" + f"//{'9' * 70}" * 100,
        "9" * 5000,
        f"min({','.join(f'a{i}' for i in range(1500))})",
        nested("({}*3//2)", 90),
        nested("({}%b{})", 90),
        nested("(b if {} > c{} else d)", 90),
        nested("max({} - b{}, c)", 90),
        "a " * 20_000,
    ],
    ids=lambda source: source[:20],
)
def test_a_huge_expression_is_refused(source):
    with pytest.raises(ParseError):
        parse_dim(source)


def test_any_text_gives_a_value_or_a_parse_error():
    rng, trees = random.Random(2), Trees(2)
    junk = [*"()[]{},.:;'\"\\#=<>!+-*/%@~&|_ \t\n\r\f\0\xa0\xd7\xb2\u0663\u202e\ud800\U0001f600\u0301", *TENSORS]
    junk += ["if", " else ", " not ", "lambda", "None", "True", "min(", "0x", "1e9", "1j", "...", ":=", "''", "yield"]
    for _ in range(3000 * EFFORT):
        source = rng.choice(("", trees.dim(2), trees.condition(1)))
        for _ in range(rng.randint(1, 4)):
            at = rng.randint(0, len(source))
            source = source[:at] + rng.choice(junk) + source[at + rng.randint(0, 2) :]
        for parse in (parse_dim, parse_condition):
            try:
                assert text(parse(source, rng.choice((None, Model()))))
            except ParseError as error:
                assert 0 <= error.position <= len(error.text) and str(error).endswith("^")
