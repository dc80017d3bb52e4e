"""Holds ranges, and the requirements that come of them, against real runs on extreme values.

python -m tests.fuzz.ranges --graphs N --seed S
"""

import random
import sys
from contextlib import suppress

import numpy as np
import onnx
from onnx import helper, numpy_helper

from infer import ConflictError, analyze
from infer.dims import Expr, evaluate, holds, symbols_of
from tests.fuzz.campaign import Outcome, run_campaign
from tests.fuzz.generator import random_case
from tests.oracle import exposed, feeds, session

TYPES = ["float32", "float32", "float16", "float64", "int64", "int64", "int64", "int32", "int8", "uint8", "bool"]
_ANY_NUMBER = "Add Sub Mul Div Max Min Add Sub Mul Neg Abs Sign Relu Clip Clip Less LessOrEqual Greater Equal Where"
_BINARY = "Add Sub Mul Div Max Min And Or Less LessOrEqual Greater Equal"
_MOVING = "Cast Cast Cast Transpose Concat Slice Expand Pad Trilu Gather CumSum ReduceMax ReduceMin ReduceSum ArgMax"
_FLOATS_ONLY = "Sigmoid Tanh Erf Sin Exp Softplus Softsign HardSigmoid Sqrt Floor Ceil Round Softmax IsNaN IsInf"


def extremes(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return [False, True]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        near = [0, 1, 2, 3, 7, 100, -1, -2, -5, 2**24 + 1, limits.max, limits.max - 1, limits.min, limits.max // 2 + 1]
        return [number for number in near if limits.min <= number <= limits.max]
    limits = np.finfo(dtype)
    special = [np.inf, -np.inf, np.nan, limits.max, limits.min, limits.tiny, limits.smallest_subnormal, -0.0]
    return [0, 1, -1, 0.1, 1 / 3, 0.5, 2.5, -2.5, 3, 6, 255.9, -128.9, 2049, 60000, *special]


class Matrices:
    """A model whose tensors are all matrices, each dim of which is 1, or N for the rows and M for the columns."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.inputs, self.nodes, self.stored, self.pool = [], [], [], []
        self.input("float32", ["N", "M"])
        for axis in (0, 1):
            length = self.node("Gather", [self.node("Shape", ["x0"]), self.constant(axis)])
            ends = [self.constant(self.rng.choice([0, 0, 1, -3])), length, self.constant(self.rng.choice([1, 1, 2]))]
            ramp = self.node("Range", ends) if self.rng.random() < 0.2 else self.positions(length)
            self.pool.append((self.node("Unsqueeze", [ramp, self.constant([1 - axis])]), "int64"))
        for _ in range(2):
            self.input(self.rng.choice(TYPES), self.rng.choice([["N", "M"], ["N", 1], [1, "M"]]))
        for _ in range(14):
            self.try_step()

    def positions(self, length):
        rising = [self.constant(0), length, self.constant(1)]
        return self.node("Range", self.rng.choice([rising, [length, self.constant(0), self.constant(-1)]]))

    def input(self, dtype, shape):
        name = f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape))
        self.pool.append((name, dtype))

    def constant(self, value, dtype="int64"):
        self.stored.append(numpy_helper.from_array(np.array(value, dtype), f"c{len(self.stored)}"))
        return self.stored[-1].name

    def node(self, op_type, inputs, **attributes):
        self.nodes.append(helper.make_node(op_type, inputs, [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def number(self, dtype):
        values = extremes(dtype)
        return self.constant(self.rng.choice(values[: self.rng.choice([8, len(values)])]), dtype)

    def other(self, dtype):
        like = [name for name, own in self.pool if own == dtype]
        return self.rng.choice(like) if like and self.rng.random() < 0.5 else self.number(dtype)

    def try_step(self):
        """A node for whose type the runtime has no kernel is taken back."""
        count = len(self.nodes)
        found = self.step(*self.rng.choice(self.pool[-4:] if self.rng.random() < 0.6 else self.pool))
        try:
            session(self.model())
            self.pool += [found] if found else []
        except Exception:
            del self.nodes[count:]

    def step(self, x, dtype):
        rng, axis = self.rng, self.rng.choice([0, 1])
        own = {"b": "Not And Or Where Cast", "f": f"{_ANY_NUMBER} {_FLOATS_ONLY}"}.get(dtype[0], f"{_ANY_NUMBER} Mod")
        op_type = rng.choice(f"{own} {own} {_MOVING}".split())
        if op_type == "Cast":
            target = rng.choice(TYPES)
            return self.node("Cast", [x], to=helper.np_dtype_to_tensor_dtype(np.dtype(target))), target
        if op_type in ("Div", "Mod") and "int" in dtype:
            # A divisor of 0 or -1 can kill the process.
            return self.node(op_type, [x, self.node("Max", [self.other(dtype), self.constant(2, dtype)])]), dtype
        if op_type == "Where":
            return self.node(
                "Where", [x if dtype == "bool" else self.other("bool"), *map(self.other, [dtype] * 2)]
            ), dtype
        if op_type == "Gather":
            self.node("Gather", [self.constant(np.arange(rng.choice([4, 6, 9]))), x])
            return None
        inputs, attributes = {
            "Clip": lambda: ([rng.choice(["", *[self.number(dtype)] * 3]) for _ in range(2)], {}),
            "Concat": lambda: ([x], {"axis": axis}),
            "Slice": lambda: ([self.constant([end]) for end in (rng.choice([0, 1]), rng.choice([1, 99]), axis)], {}),
            "Expand": lambda: ([self.node("Shape", ["x0"])], {}),
            "Pad": lambda: ([self.constant([0, rng.choice([1, -1]), 0, 0]), self.number(dtype)], {}),
            "CumSum": lambda: ([self.constant(axis)], {"exclusive": rng.choice([0, 1]), "reverse": rng.choice([0, 1])}),
            "ArgMax": lambda: ([], {"axis": axis}),
        }.get(op_type, lambda: ([self.constant([axis])] if op_type.startswith("Reduce") else [], {}))()
        if op_type in _BINARY.split():
            made = self.node(op_type, rng.sample([x, self.other(dtype)], 2))
        else:
            made = self.node(op_type, [x, *inputs], **attributes)
        if op_type in ("Concat", "Transpose", "Pad"):
            return None
        is_test = op_type.startswith(("Less", "Greater", "Equal", "Is"))
        return made, "bool" if is_test else "int64" if op_type == "ArgMax" else dtype

    def model(self):
        graph = helper.make_graph(self.nodes, "g", self.inputs, [], self.stored)
        return exposed(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)]))


def extreme_feeds(model, sizes, values, rng):
    """Each input is drawn from some of its `values`."""
    shapes = {name: array.shape for name, array in feeds(model, sizes).items()}
    return {name: rng.choice(rng.choice(values[name], rng.choice([1, 3, 30])), shapes[name]) for name in shapes}


def stated_inputs(model, rng):
    """The values of each input, and for some of the inputs a fact that bounds them."""
    values, facts = {}, {}
    for name, array in feeds(model, {"N": 1, "M": 1}).items():
        values[name] = np.array(extremes(array.dtype), array.dtype)
        if rng.random() < 0.5:
            values[name] = own = rng.choice(values[name][values[name] == values[name]], 3)
            facts[name] = f"between({own.min().item() + 0}, {own.max().item() + 0})"
    return values, facts


def range_fault(found, array, sizes):
    """In words, if an array is not as a range says."""
    if any(isinstance(bound, Expr) and symbols_of(bound) - sizes.keys() for bound in (found.low, found.high)):
        return None
    low, high = (evaluate(bound, sizes) if isinstance(bound, Expr) else bound for bound in (found.low, found.high))
    numbers = [number for number in array.ravel().tolist() if number == number]
    if len(numbers) < array.size and not found.nan:
        return "holds NaN"
    if numbers and not low <= min(numbers) <= max(numbers) <= high:
        return f"holds {min(numbers)}..{max(numbers)}"
    if array.size and ((found.low_attained and low not in numbers) or (found.high_attained and high not in numbers)):
        return f"does not attain a bound: {numbers[:20]}"
    return None


def faults(model, runs, tally, facts=None):
    """`runs` has the sizes and the inputs of each. `tally` collects the tensors that were put to the test."""
    runner = session(exposed(model))
    names = [output.name for output in runner.get_outputs()]
    try:
        analysis = analyze(model, facts=facts)
        required, assumed = analysis.requirements, analysis.assumptions
    except ConflictError as conflict:
        required, assumed, analysis = [conflict], [], None
    for sizes, given in runs:
        results = {}
        with suppress(Exception):
            results = dict(zip(names, runner.run(None, given)))
        if not results or not all(_meets(entry.condition, sizes) for entry in assumed):
            continue
        if analysis is None:
            yield f"runs at {sizes} in spite of {required[0]}"
            return
        if not any(entry.condition is True for entry in assumed):
            yield from (
                f"runs at {sizes} in spite of {entry}" for entry in required if not _meets(entry.condition, sizes)
            )
        for name, array in (results | given).items():
            if isinstance(array, np.ndarray) and array.dtype.kind in "biuf" and name in analysis.solution.tensors:
                tally.append(name)
                if fault := range_fault(analysis.value_range(name), array, sizes):
                    yield f"at {sizes}, {name} is in {analysis.value_range(name)}, but {fault}"


def _meets(condition, sizes):
    return not symbols_of(condition) <= sizes.keys() or holds(condition, sizes)


def examine(seed):
    if seed % 4:
        model = Matrices(seed).model()
        points = [{"N": n, "M": m} for n, m in [(1, 1), (2, 3), (3, 1), (1, 4), (4, 4), (0, 2), (5, 2), (7, 19)] * 3]
        rng = np.random.default_rng(seed)
        values, facts = stated_inputs(model, rng)
        runs = [(sizes, extreme_feeds(model, sizes, values, rng)) for sizes in points]
    else:
        (model, points), facts = random_case(seed), None
        runs = [(sizes, feeds(model, sizes)) for sizes in points[:8]]
    tally = []
    found = next(faults(model, runs, tally, facts), None)
    return Outcome(seed, len(tally), f"seed {seed}: {found}\n{facts}\n{onnx.printer.to_text(model)}\n" if found else "")


if __name__ == "__main__":
    sys.exit(run_campaign(examine, __doc__, "tensors in runs"))
