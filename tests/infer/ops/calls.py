"""One node, written as a call on typed arguments, and held against ONNX Runtime.

    Op<attributes>(float[b, s + 1, 4!], _, int32[b] = s, int64[2] {3, 4}, int32[] := s) -> 2 if b >= 1

`_` is a missing input, `=` fills an input with a value, braces make a constant, and `:=` computes the value from a
shape, so that it is known as a formula. `!` marks a dim that the runtime must know when it loads the model. The number
after the arrow counts the outputs, and the condition skips the sizes at which the runtime crashes. An operator without
a domain is Microsoft's; a leading dot means the default domain.
"""

import itertools
import re
from dataclasses import dataclass

import numpy as np
from onnx import helper

import infer
from infer.dims import evaluate, holds, parse_condition, parse_dim, symbols_of
from infer.facts.types import type_number
from tests.oracle import check, judge, parse

POINTS = [
    {"b": 1, "s": 1, "p": 0, "k": 1},
    {"b": 1, "s": 3, "p": 0, "k": 2},
    {"b": 2, "s": 3, "p": 4, "k": 5},
    {"b": 3, "s": 1, "p": 7, "k": 4},
    {"b": 1, "s": 5, "p": 2, "k": 7},
    {"b": 0, "s": 2, "p": 1, "k": 3},
    {"b": 2, "s": 0, "p": 1, "k": 3},
    {"b": 2, "s": 2, "p": 2, "k": 0},
]
_ARGUMENT = re.compile(r"(\w+)\[(.*?)\] *(?:(\{.*?\})|(:?=) *([^,]+))?|_")


@dataclass
class Call:
    model: object
    formulas: dict
    """For each symbol of the model, its size over the letters of POINTS."""
    fills: dict
    letters: list

    def point(self, letters):
        return letters | {name: evaluate(formula, letters) for name, formula in self.formulas.items()}

    @property
    def given(self):
        def filler(formula):
            return lambda shape, sizes: np.full(shape, evaluate(formula, sizes))

        return {name: filler(formula) for name, formula in self.fills.items()}


def build(text, free=False, opset=21):
    """If `free`, each dim of each input is a symbol of its own."""
    operator, arguments, count, condition = re.fullmatch(r"([^(]*)\((.*)\)(?: -> (\d+))?(?: if (.*))?", text).groups()
    formulas, fills, inputs, constants, nodes, names = {}, {}, [], [], [], []

    def declare(dim, name):
        if dim.endswith("!") or (not free and (dim.isdigit() or dim.isidentifier())):
            return dim.rstrip("!")
        formulas[name] = parse_dim(dim)
        return name

    for index, match in enumerate(_ARGUMENT.finditer(arguments)):
        dtype, dims, constant, sign, value = match.groups()
        name = f"x{index}" if dtype else ""
        names.append(name or '""')
        if constant:
            constants.append(f"{dtype}[{dims}] {name} = {constant}".replace("[]", ""))
        elif sign == ":=":
            inputs.append(f"float[{declare(value.strip(), name + '_value')}] {name}_source")
            constants.append(f"int64[{int(bool(dims))}] {name}_shape = {{{dims}}}")
            nodes.append(f"{name}_size = Size({name}_source) {name}_shaped = Reshape({name}_size, {name}_shape)")
            nodes.append(f"{name} = Cast<to = {type_number(dtype)}>({name}_shaped)")
        elif dtype:
            declared = [declare(dim.strip(), f"{name}_{axis}") for axis, dim in enumerate(dims.split(",")) if dim]
            inputs.append(f"{dtype}[{','.join(declared)}] {name}".replace("[]", ""))
            fills |= {name: parse_dim(value)} if sign else {}
    outputs = ", ".join(f"y{index}" for index in range(int(count or 1)))
    domain = "" if "." in operator.partition("<")[0] else "com.microsoft."
    nodes.append(f"{outputs} = {domain}{operator.lstrip('.')}({', '.join(names)})")
    stored = f"<{', '.join(constants)}>" if constants else ""
    model = parse(f"g ({', '.join(inputs)}) => ({outputs}) {stored} {{ {' '.join(nodes)} }}", opset)
    model.opset_import.extend(helper.make_opsetid(name, 1) for name in ("com.microsoft.nchwc", "org.pytorch.aten"))
    return Call(model, formulas, fills, [p for p in POINTS if holds(parse_condition(condition or "0 == 0"), p)])


def neighbours(call, letters):
    """The point, with one dim changed in each of a few ways."""
    point = call.point(letters)
    for name in call.formulas:
        for size in sorted({0, 1, point[name] + 1, point[name] * 2} - {point[name]}):
            yield point | {name: size}


def check_call(text, resolved=True, opset=21):
    """The facts hold in real runs, and the runtime refuses each nearby shape that a requirement refuses."""
    call, free = build(text, opset=opset), build(text, free=True, opset=opset)
    analysis = check(call.model, sizes=list(map(call.point, call.letters)), given=call.given, resolved=resolved)
    required = [entry.condition for entry in infer.analyze(free.model).requirements]
    refused = [
        point
        for point in itertools.chain(*[neighbours(free, letters) for letters in free.letters[2:5]])
        if not all(holds(condition, point) for condition in required if symbols_of(condition) <= point.keys())
    ]
    verdict = judge(free.model, [*map(free.point, free.letters), *refused], free.given)
    assert not verdict.analysis.warnings
    assert not verdict.wrong, verdict.wrong[:3]
    return analysis


def outputs_of(text):
    """The outputs' facts as text, for operators that cannot run here."""
    model = build(text).model
    analysis = infer.analyze(model)
    assert not analysis.warnings
    return " ".join(str(analysis.fact(output.name)) for output in model.graph.output)
