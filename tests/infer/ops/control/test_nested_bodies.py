"""Random nests of If, Loop, Scan and sequences over matrices, held against real runs."""

import itertools
import random

import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from infer.errors import ConflictError
from tests.infer.ops.control_flow import check_annotated, graph
from tests.oracle import exposed, feeds, judge, parse, session, size_grid

POINTS = size_grid(["n", "k", "t"], (0, 1, 2, 3), most=24)


class Writer:
    """Each method appends nodes to `lines` and returns the name of its result."""

    def __init__(self, seed):
        self.rng, self.numbers = random.Random(seed), itertools.count()
        self.lines, self.matrices, self.integers = [], ["x", "w"], ["trips", "zero", "one", "two"]

    def name(self):
        return f"v{next(self.numbers)}"

    def emit(self, call):
        self.lines.append(f"{(name := self.name())} = {call}")
        return name

    def matrix(self):
        return self.rng.choice(self.matrices[-2:] if self.rng.random() < 0.6 else self.matrices)

    def integer(self):
        choice = self.rng.random()
        if choice < 0.3:
            return self.emit(f"Gather({self.emit(f'Shape({self.matrix()})')}, {self.rng.choice(['zero', 'one'])})")
        if choice < 0.5:
            return self.emit(
                f"{self.rng.choice(['Add', 'Sub'])}({self.integers[-1]}, {self.rng.choice(self.integers)})"
            )
        return self.rng.choice(self.integers)

    def vector(self):
        return self.emit(f"Unsqueeze({self.integer()}, at0)")

    def condition(self):
        if self.rng.random() < 0.2:
            return self.emit(f"Less({self.emit(f'ReduceSum<keepdims=0>({self.matrix()})')}, nought)")
        test = self.emit(f"{self.rng.choice(['Less', 'Less', 'Equal'])}({self.integer()}, {self.integer()})")
        return self.emit(f"Not({test})") if self.rng.random() < 0.3 else test

    def block(self, depth, matrices=(), integers=(), results=lambda: []):
        """The nodes of a subgraph, its last matrix, and what `results` adds."""
        outer = self.lines, self.matrices, self.integers
        self.lines, self.matrices, self.integers = [], [*outer[1], *matrices], [*outer[2], *integers]
        self.steps(depth - 1, self.rng.randint(1, 2))
        names = [self.emit(f"Identity({name})") for name in (self.matrices[-1], *results())]
        text = "\n".join(self.lines)
        self.lines, self.matrices, self.integers = outer
        return f"{{ {text} }}", *names

    def steps(self, depth, count):
        for _ in range(count):
            nests = [self.branch, self.loop, self.loop, self.scan, self.collect]
            self.matrices.append(self.rng.choice(nests)(depth) if self.rng.random() < 0.3 * depth else self.plain())

    def plain(self):
        a, b, axis = self.matrices[-1], self.matrix(), self.rng.randrange(2)
        calls = [
            lambda: f"Relu({a})",
            lambda: f"Transpose({a})",
            lambda: f"Add({a}, {b})",
            lambda: f"Concat<axis={axis}>({a}, {b})",
            lambda: f"Concat<axis=0>({a}, {self.rng.choice('xw')})",
            lambda: f"Slice({a}, {self.vector()}, {self.vector()}, at{axis})",
            lambda: f"Gather<axis={axis}>({a}, {self.vector()})",
            lambda: f"ReduceSum({a}, at{axis})",
            lambda: f"Reshape({a}, {self.emit(f'Concat<axis=0>({self.vector()}, rest)')})",
            lambda: f"Cast<to=1>({self.emit(f'NonZero({a})')})",
        ]
        return self.emit(self.rng.choice(calls)())

    def branch(self, depth):
        test, (then, a), (otherwise, b) = self.condition(), self.block(depth), self.block(depth)
        return self.emit(
            f"If({test}) <then_branch = g () => (float[] {a}) {then}, else_branch = g () => (float[] {b}) {otherwise}>"
        )

    def loop(self, depth):
        i, c, a, j, y, count, stacked = (self.name() for _ in range(7))
        limit = self.emit(f"Min({self.integer()}, three)") if self.rng.random() < 0.5 else "trips"
        start = self.rng.choice([self.condition, lambda: "yes", lambda: '""'])()
        initial = self.matrix(), self.integer()

        def results():
            go = self.condition() if self.rng.random() < 0.4 else c
            return go, self.emit(f"Add({j}, {self.integer()})"), self.matrix()

        nodes, b, go, k, s = self.block(depth, [a], [i, j], results)
        stacks = self.rng.random() < 0.25
        self.lines.append(
            f"{y}, {count}{f', {stacked}' * stacks} = Loop({limit}, {start}, {', '.join(initial)}) <body = g "
            f"(int64 {i}, bool {c}, float[?,?] {a}, int64 {j}) => "
            f"(bool {go}, float[] {b}, int64 {k}{f', float[?,?] {s}' * stacks}) {nodes}>"
        )
        self.integers.append(count)
        return y

    def scan(self, depth):
        state, row, final, stacked = (self.name() for _ in range(4))
        rows = self.emit(f"Unsqueeze({self.matrix()}, at1)")
        nodes, result, kept = self.block(depth, [state, row], results=lambda: [self.emit(f"Neg({state})")])
        self.lines.append(
            f"{final}, {stacked} = Scan({self.matrix()}, {rows}) <num_scan_inputs = 1, body = g "
            f"(float[?,?] {state}, float[?,?] {row}) => (float[?,?] {kept}, float[?,?] {result}) {nodes}>"
        )
        return self.emit(f"ReduceSum<keepdims=0>({stacked}, at1)")

    def collect(self, depth):
        i, c, items = (self.name() for _ in range(3))
        first = self.emit(self.rng.choice(["SequenceEmpty()", f"SequenceConstruct({self.matrix()})"]))
        nodes, _, go, more = self.block(
            depth, [], [i], lambda: [c, self.emit(f"SequenceInsert({items}, {self.matrices[-1]})")]
        )
        full = self.emit(
            f"Loop(trips, yes, {first}) <body = g (int64 {i}, bool {c}, seq(float[]) {items}) => "
            f"(bool {go}, seq(float[]) {more}) {nodes}>"
        )
        return self.emit(self.rng.choice([f"ConcatFromSequence<axis=0>({full})", f"SequenceAt({full}, zero)"]))


def random_model(seed):
    writer = Writer(seed)
    writer.steps(3, 2)
    nodes = "\n".join(["trips = Size(steps)", *writer.lines, f"y = Identity({writer.matrices[-1]})"])
    constants = "float nought = {0}, int64 three = {3}, int64[1] rest = {-1}"
    return graph("float[n,k] x, float[1,k] w, float[t] steps", "y", nodes, constants)


def runs_that_agree(seed):
    """The number of real runs that the facts were held against."""
    model = parse(text := random_model(seed))
    try:
        runner = session(exposed(model))
    except Fail:
        return 0  # the runtime's own inference finds a fault
    try:
        verdict = judge(model, POINTS)
    except ConflictError:
        for sizes in (sizes for sizes in POINTS if 0 not in sizes.values()):
            with pytest.raises(Exception, match="ONNXRuntimeError"):
                runner.run(None, feeds(model, sizes))
        return 0
    assert not verdict.analysis.warnings
    assumed = [assumption.condition for assumption in verdict.analysis.assumptions]
    if any(condition is True or not condition.symbols <= POINTS[0].keys() for condition in assumed):
        return 0  # the input sizes do not tell which runs it excludes
    assert not verdict.wrong, verdict.wrong[:2]
    # Joining an empty tensor of other dims leaves part of the result unwritten.
    check_annotated(model, verdict.analysis, POINTS[:10], values="Concat" not in text)
    return verdict.ran


@pytest.mark.parametrize("first", range(0, 20, 10))
def test_random_nests(first):
    assert sum(map(runs_that_agree, range(first, first + 10))) >= 20
