"""Random models full of clamps: python -m tests.rewrite.proof.ranges.clamped --graphs N --seed S

The rules on ranges must keep every bit, also of infinities and zeros, and all that they do must be proved.
"""

import sys
from collections import Counter
from random import Random

import numpy as np

import rewrite
from rewrite.patch.definition import parse_example
from tests.fuzz.campaign import run_tally
from tests.oracle import session
from tests.rewrite.harness import same_bits

TYPES = {"float": 1, "int32": 6, "int64": 7}
FLOATS = (-2.0, -1.0, -0.0, 0.0, 0.0, 0.1, 0.5, 1.0, 1.0, 2.0, 6.0, 300.0)
INTEGERS = (-3, -1, 0, 0, 0, 1, 2, 3, 6, 255, 256, 2**31 - 1)
CURVES = "Sigmoid Tanh Exp Sqrt Softmax HardSigmoid Softplus Softsign Sin Erf Floor Ceil Round Neg Sign".split()  # noqa: SIM905


class _Writer:
    """Each tensor is a vector of length N, and is named after its type."""

    def __init__(self, seed):
        self.dice, self.constants = Random(seed), []
        self.tensors = {"float": ["x"], "int64": ["positions", "wide"], "int32": ["narrow"]}
        self.nodes = ["n = Size(x) last = Sub(n, one) positions = Range(zero, n, one)"]
        self.nodes += ["wide = Cast<to=7>(bytes) narrow = Cast<to=6>(bytes)"]

    def constant(self, kind):
        if kind == "int64" and self.dice.random() < 0.3:
            return self.dice.choice(("n", "last"))
        name = f"c{len(self.constants)}"
        self.constants.append(f"{kind} {name} = {{{self.dice.choice(FLOATS if kind == 'float' else INTEGERS)}}}")
        return name

    def tensor(self, kind):
        return self.dice.choice(self.tensors[kind][-3:])

    def operand(self, kind):
        return self.constant(kind) if self.dice.random() < 0.7 else self.tensor(kind)

    def temporary(self, text):
        self.nodes.append(f"{(name := f't{len(self.nodes)}')} = {text}")
        return name

    def step(self, kind):
        pick, x, made = self.dice.choice, self.tensor(kind), self.temporary
        is_float = kind == "float"
        return pick(
            [
                lambda: f"{pick(CURVES) if is_float else 'Neg'}({x})",
                lambda: f"{pick(('Add', 'Sub', 'Mul'))}({x}, {self.operand(kind)})",
                lambda: f"Div({x}, {self.operand(kind)})" if is_float else f"{pick(('Div', 'Mod'))}({x}, {kind}_three)",
                lambda: f"Cast<to={TYPES[kind]}>({self.tensor(pick(list(TYPES)))})",
                lambda: pick((f"CumSum({x}, zero)", f"Gather({x}, positions)", f"Mul({x}, {x})")),
                lambda: f"Slice({made(f'Pad({x}, pads, {self.constant(kind)})')}, front, back)",
                lambda: f"{pick(('Abs', 'Relu')) if kind != 'int64' else 'Abs'}({x})",
                lambda: f"Clip({x}, {', '.join(self.constant(kind) for _ in range(pick((1, 2, 2))))})",
                lambda: f"{pick(('Max', 'Min'))}({x}, {self.operand(kind)})",
                lambda: self.choice(kind, x),
            ]
        )()

    def choice(self, kind, x):
        comparison = self.dice.choice(("Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal"))
        test = self.temporary(f"{comparison}({x}, {self.operand(kind)})")
        return f"Where({test}, {self.tensor(kind)}, {x})"


def clamped_model(seed):
    writer = _Writer(seed)
    kinds = ["float", writer.dice.choice(("float", "int64", "int64", "int32"))]
    for _ in range(14):
        kind = writer.dice.choice(kinds)
        writer.tensors[kind].append(writer.temporary(writer.step(kind)))
    read = " ".join(node.partition("=")[2] for node in writer.nodes).replace(",", ")")
    ends = [(kind, name) for kind in TYPES for name in writer.tensors[kind] if f"{name})" not in read]
    # Adding a number hides the sign of a zero.
    shift = writer.dice.choice(("Add({}, {}_three)", "Neg({})"))
    nodes = writer.nodes + [f"{name}_out = {shift.format(name, kind)}" for kind, name in ends]
    constants = [*writer.constants, *[f"{kind} {kind}_three = {{3}}" for kind in TYPES]]
    return parse_example(
        f"""(float[N] x, uint8[N] bytes) => ({", ".join(f"{kind}[N] {name}_out" for kind, name in ends)})
        <int64 zero = {{0}}, int64 one = {{1}}, int64[2] pads = {{1, 0}}, int64[1] front = {{0}},
        int64[1] back = {{-1}}, {", ".join(constants)}> {{ {" ".join(nodes)} }}"""
    )


def _runs(before, after, floats):
    old, new = session(before), session(after)
    for numbers in (floats, floats[::-1], floats[:1], floats[1:4]):
        x = np.array(numbers, np.float32)
        inputs = {"x": x, "bytes": np.resize(np.array([255, 0, 1, 2, 3, 7, 128], np.uint8), x.shape)}
        yield from zip(old.run(None, inputs), new.run(None, inputs))


def gives_same_numbers(before, after):
    """On ordinary inputs, which is what a proof speaks of."""
    floats = [*np.linspace(-3, 3, 25), -7.5, 7.5, 0.1]
    return all(np.array_equal(a, b, equal_nan=True) for a, b in _runs(before, after, floats))


def gives_same_bits(before, after):
    floats = [-0.0, 0.0, np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-45, -1e-45, *np.linspace(-20, 20, 641)]
    return all(same_bits(a, b) for a, b in _runs(before, after, floats))


def examine(seed):
    """Counts the verdicts on the patches and on the whole, and whether the result is `wrong`."""
    model = clamped_model(seed)
    result = rewrite.run(model, passes=["ranges"], prove="strict", exact=bool(seed % 2))
    counts = Counter(record.verdict.label if record.verdict else "rejected" for record in result.records)
    counts[f"whole {result.outcome.verdict}"] += 1
    counts["failed"] += len(result.warnings)
    counts["wrong"] += not gives_same_bits(model, rewrite.optimize(model, passes=["ranges"], exact=bool(seed % 2)))
    return +counts


if __name__ == "__main__":
    sys.exit(run_tally(examine, __doc__, lambda counts: counts.keys() - {"proved", "whole proved"}))
