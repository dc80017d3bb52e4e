"""`verify` ends, in bounded memory."""

import gc
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from infer import UsageError
from infer.constraints import OutOfTime, satisfy, search, time_limit
from infer.dims import eq, product, symbol
from infer.graph import map_array, read_array
from infer.solving import State
from rewrite.proof import Grade, verify
from rewrite.proof.kernel import constants
from rewrite.proof.semantics import tensors
from rewrite.replay import Program, WeightFile, pairs, runtimes
from rewrite.replay.samples import Sampler
from rewrite.replay.sessions import onnx_runtime, stages
from rewrite.replay.worker import scratch_folder
from tests.oracle import parse, session

ROOT = Path(__file__).parents[3]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limits and /proc")

SLOW = """g (float[600,600] x) => (y) <int64 n = {100000}> {
    y = Loop(n, "", x) <body = b (int64 i, bool go, float[600,600] v) => (bool on, float[600,600] w) {
        on = Identity(go) t = MatMul(v, x) w = Tanh(t) }> }"""


@pytest.fixture
def slow(tmp_path):
    onnx.save(parse(SLOW), tmp_path / "slow.onnx")
    return tmp_path / "slow.onnx"


def test_a_timeout_inside_the_runtime_gives_unknown(factoid, slow):
    started = time.monotonic()
    done = factoid("verify", slow, slow, "--timeout", 3, "--json")
    assert done.exit_code == 3 and "time limit of 3 s" in json.loads(done.stdout)["reason"]
    assert time.monotonic() - started < 20


def test_so_does_one_inside_the_proof():
    def dawdle(stage, done, total):
        if stage == "proving" and done:
            time.sleep(max(started + 8.1 - time.monotonic(), 0))

    model, started = parse("g (float[N] x) => (y) { t = Neg(x) y = Abs(t) }"), time.monotonic()
    outcome = verify(model, model, assume="N >= 2", timeout=8, progress=dawdle)
    assert outcome.reason == "the time limit of 8 s was reached while proving"
    assert outcome.contract == ("N >= 2",) and outcome.trials


@pytest.mark.parametrize("timeout", [0, -1, float("nan")])
def test_a_timeout_is_positive(timeout, slow):
    with pytest.raises(UsageError, match="positive"):
        verify(slow, slow, timeout=timeout)


HARD = """
from infer.constraints import satisfy
from infer.dims import eq, symbol
a, b, c = map(symbol, "abc")
hard = [eq(a * a * a + b * b * b, c * c * c), a >= 1, b >= 1]
"""


def test_the_time_limit_reaches_into_z3():
    exec(HARD, names := {})
    with pytest.raises(OutOfTime), time_limit(0.5):
        satisfy(names["hard"], effort=2**31)


def interrupted(*words):
    """The status of Python, and the seconds that it takes to end after Ctrl-C."""
    with subprocess.Popen([sys.executable, *map(str, words)], cwd=ROOT, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(3)
            started = time.monotonic()
            process.send_signal(signal.SIGINT)
            return process.wait(30), time.monotonic() - started
        finally:
            process.kill()


HEEDING = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"


@on_linux
def test_ctrl_c_ends_a_run(slow):
    script = "import rewrite.proof, factoid.main; print(flush=True); factoid.main.main()"
    status, seconds = interrupted("-c", HEEDING + script, "verify", slow, slow)
    assert status == 130 and seconds < 3


@on_linux
def test_and_a_question_to_z3():
    status, seconds = interrupted("-c", HEEDING + HARD + "import z3; print(flush=True); satisfy(hard, effort=2**31)")
    assert status == -signal.SIGINT and seconds < 3


LOST = """
import time
from factoid import failures

class Slow:
    def __del__(self):
        time.sleep(60)

failures.heed_interrupts()
print(flush=True)
Slow()
for _ in range(6000):
    time.sleep(0.01)
"""


@on_linux
def test_a_finalizer_does_not_swallow_it():
    status, seconds = interrupted("-c", HEEDING + LOST)
    assert status == -signal.SIGINT and seconds < 3


def test_z3_is_asked_only_so_often_in_vain(monkeypatch):
    asked = []
    monkeypatch.setattr(search, "_by_z3", lambda *question: asked.append(1) or search.Satisfiability(None, {}))
    sizes = [symbol(f"n{at}") for at in range(12)]
    sampler = Sampler({"x": State(1, tuple(sizes))})
    for size in range(2, 20):
        sampler.solve(
            [eq(product(sizes[:6]), product(sizes[6:] * 2) + 1), sizes[0] * sizes[7] >= 9], sampler.uniform(size)
        )
    assert 0 < len(asked) <= 12


@on_linux
def test_a_run_that_needs_too_much_memory_is_nobody_s_fault(monkeypatch):
    monkeypatch.setattr(pairs, "SEARCH_LIMITS", runtimes.RunLimits(2**27))
    text = "g (float[1] x) => (y) <int64[1] n = {200000000}> { %s }"
    outcome = verify(parse(text % "y = Identity(x)"), parse(text % "t = Expand(x, n) y = ReduceMax(t)"))
    assert outcome.verdict != "refuted" and not outcome.trials and "more memory" in outcome.notes[0]


def layers(count=3, seed=0):
    """With weights in an initializer, a Constant and a branch, and a sequence that lives through all layers."""
    random = np.random.default_rng(seed)
    nodes = " ".join(f"m{at} = MatMul(x{at}, w{at}) x{at + 1} = Tanh(m{at})" for at in range(count))
    model = parse(f"""g (float[N,200] x0, bool c) => (y) <int64 first = {{0}}> {{
        s = SequenceConstruct(x0) w0 = Constant<value = float {{0}}>() {nodes} kept = SequenceAt(s, first)
        y = If(c) <then_branch = p () => (p) {{ p = MatMul(x{count}, inner) }},
                   else_branch = q () => (q) {{ q = Add(x{count}, kept) }}> }}""")
    weights = [
        numpy_helper.from_array(random.standard_normal((200, 200), np.float32) / 14, f"w{at}")
        for at in range(count + 1)
    ]
    weights[-1].name = "inner"
    model.graph.node[1].attribute[0].t.CopyFrom(weights[0])
    model.graph.initializer.extend(weights[1:-1])
    model.graph.node[-1].attribute[0].g.initializer.append(weights[-1])
    return model


def feeds(taken):
    return {"x0": np.linspace(-1, 1, 400, dtype=np.float32).reshape(2, 200), "c": np.array(taken)}


@pytest.mark.parametrize("taken", [True, False])
@pytest.mark.parametrize("runtime", [runtimes.RUNTIME, runtimes.REFERENCE])
def test_a_model_without_its_large_weights_computes_the_same(runtime, taken):
    model = layers(12)
    program, [expected] = Program(model, None, runtime), session(model).run(None, feeds(taken))
    assert program.model.ByteSize() < 10_000
    assert np.allclose(program.run(feeds(taken))["y"], expected, atol=1e-5)
    traced = program.summaries(feeds(taken), np.copy, ["y", "x0", "w0", "w1"])
    assert np.allclose(traced["y"], expected, atol=1e-5) and np.array_equal(traced["x0"], feeds(taken)["x0"])
    assert np.array_equal(traced["w1"], numpy_helper.to_array(model.graph.initializer[1]))


@pytest.mark.parametrize("taken", [True, False])
def test_a_heavy_model_is_run_in_stages(monkeypatch, taken):
    for module in (stages, onnx_runtime):
        monkeypatch.setattr(module, "MAX_STAGE_BYTES", 200_000)
    light, folder = WeightFile().lightened(layers(), None)
    assert len(stages.StagedModel(light).stages(100, ["y"])) == 4
    files = {name: Path(file) for name, file in folder.files.items()}
    [actual] = onnx_runtime.RuntimeSession(light.SerializeToString(), ["y"], files, []).run(feeds(taken), False)
    assert np.allclose(actual, session(layers()).run(None, feeds(taken))[0], atol=1e-5)


def test_equal_weights_are_stored_once_and_no_file_is_left():
    gc.collect()
    sizes, earlier = [], set(scratch_folder().iterdir())

    def look(*progress):
        sizes.append(sum(map(os.path.getsize, set(scratch_folder().iterdir()) - earlier)))

    assert verify(layers(), layers(), progress=look).grade is Grade.EXACT
    assert max(sizes) == 4 * 200 * 200 * 4
    outcome = verify(layers(), layers(seed=1))
    gc.collect()
    assert outcome.verdict == "refuted" and set(scratch_folder().iterdir()) <= earlier


def test_a_weight_in_a_file_is_mapped(tmp_path):
    onnx.save(layers(), tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    stored = onnx.load(tmp_path / "m.onnx", load_external_data=False).graph.initializer[1]
    mapped = map_array(stored, tmp_path)
    assert not mapped.flags.owndata and np.array_equal(mapped, read_array(stored, tmp_path))
    assert np.array_equal(mapped, numpy_helper.to_array(layers().graph.initializer[1]))


@pytest.mark.parametrize("last, finite, is_filled", [(1, True, True), (2, True, False), (np.inf, False, False)])
def test_every_piece_of_a_large_constant_counts(monkeypatch, last, finite, is_filled):
    monkeypatch.setattr(tensors, "_PIECE", 4)
    array = np.float32([*[1] * 10, last])
    tensor = constants.constant("c", array, 1)
    assert (tensor.finite, tensor.fill is not None) == (finite, is_filled)
    assert (constants.digest(array) == constants.digest(np.ones(11, np.float32))) == is_filled


RESIZED = """g (float[N] x) => (y) <float[1,1,1,2] image = {1, 2}, int64[2] ones = {1, 1}, int64[1] flat = {-1}> {
    n0 = Size(x) %s one = Reshape(n, flat) two = Concat<axis=0>(one, one) sizes = Concat<axis=0>(ones, two)
    y = Resize(image, "", "", sizes) }"""


@pytest.mark.parametrize("count", range(9))
def test_a_trace_may_be_cut_anywhere(count):
    """The runtime's inference refuses this Resize if it does not know the shape of `n`."""
    model = parse(RESIZED % " ".join([*[f"n{at + 1} = Abs(n{at})" for at in range(count)], f"n = Abs(n{count})"]), 20)
    traced = Program(model, None, runtimes.RUNTIME).fingerprints({"x": np.ones(5, np.float32)})
    assert traced["y"].shape == (1, 1, 5, 5)


def test_a_model_that_cannot_be_cut_is_run_whole(monkeypatch):
    monkeypatch.setattr(onnx_runtime.RuntimeSession, "_stage_session", lambda *arguments: None)
    whole = onnx_runtime.RuntimeSession(layers().SerializeToString(), [], {}, [])
    [actual], [expected] = whole.summaries(feeds(True), ["y"], np.copy), session(layers()).run(None, feeds(True))
    assert np.allclose(actual, expected, atol=1e-5)
