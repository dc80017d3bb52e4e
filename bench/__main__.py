"""Measures factoid beside whichever peers are installed. Run from the checkout, as `python -m bench`.

speedup FOLDER   CPU time of each model in ONNX Runtime, before its rewrite over after it; see `speedup --help`
peers FOLDER     inference time on each model of 200 nodes or more
startup MODEL    the whole `factoid infer` process against `python -c "import onnx"`
scale            time and memory of infer and rewrite on generated transformers of 10,000 and 100,000 nodes
chain            CPU time of infer_shapes on chains of 10,000 and 100,000 nodes; fails above 12 times as long
weights          memory to annotate and rewrite a model with over 2 GB of external weights
verify           CPU time and peak memory of verify, rewrite --check and solve on large models; fails above their limits
pair MODEL       the same for verify on a model against its rewrite
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from .models import chain_of_layers, transformer
from .speedup import add_speedup_options, speedup
from .verifying import pair, verify

MOST_GROWTH = 12
"""Of the time, for ten times the nodes."""

Tool = Callable[[onnx.ModelProto], object]


def _factoid(model: onnx.ModelProto) -> object:
    import infer

    return infer.infer_shapes(model)


def _runtime(model: onnx.ModelProto) -> object:
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    return SymbolicShapeInference.infer_shapes(model, auto_merge=True)


def _osi(model: onnx.ModelProto) -> object:
    import onnx_ir
    import onnx_shape_inference

    return onnx_ir.to_proto(onnx_shape_inference.infer_symbolic_shapes(onnx_ir.from_proto(model)))


TOOLS: dict[str, Tool] = {
    "infer": _factoid,
    "onnx": lambda model: onnx.shape_inference.infer_shapes(model, data_prop=True),
    "onnxruntime": _runtime,
    "onnx_shape_inference": _osi,
}
"""By the module that each needs."""


def _cold_seconds(tool: Tool, model: onnx.ModelProto) -> float | None:
    """In a forked process, so that no cache holds this model. None if the tool fails."""
    seconds = multiprocessing.Value("d", -1.0)

    def measure() -> None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
        start = time.perf_counter()
        tool(model)
        seconds.value = time.perf_counter() - start

    process = multiprocessing.get_context("fork").Process(target=measure)
    process.start()
    process.join(60)
    process.kill()
    return seconds.value if seconds.value >= 0 else None


def peers(folder: str) -> None:
    tools = {name: tool for name, tool in TOOLS.items() if find_spec(name)}
    tiny = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 18]> g (float[n] x) => (float[n] y) { y = Neg(x) }'
    )
    for tool in tools.values():
        tool(tiny)
    ratios: dict[str, list[float]] = {name: [] for name in tools if name != "infer"}
    for path in sorted(Path(folder).glob("*.onnx")):
        model = onnx.load(path, load_external_data=False)
        if len(model.graph.node) >= 200:
            runs = {name: [_cold_seconds(tool, model) for _ in range(3)] for name, tool in tools.items()}
            times = {name: min(filter(None, found)) for name, found in runs.items() if any(found)}
            print(
                f"{path.stem:24}{len(model.graph.node):7} nodes", *(f" {n} {1000 * t:.1f} ms" for n, t in times.items())
            )
            if "infer" in times:
                for name in ratios.keys() & times.keys():
                    ratios[name].append(times[name] / times["infer"])
    for name, found in ratios.items():
        if found:
            print(f"{name} takes {statistics.geometric_mean(found):.2f} times factoid's time, over {len(found)} models")


def _process(*words: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one Python process."""
    # The kernel counts the memory of the process that starts another, so a small one must stand in between.
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *map(str, words)]
    seconds, megabytes = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    return float(seconds), float(megabytes)


def startup(model: str) -> None:
    pairs = [(_process("-c", "import onnx")[0], _process("-m", "factoid", "infer", model)[0]) for _ in range(21)]
    bare, whole = (statistics.median(times) for times in zip(*pairs))
    print(f"import onnx {1000 * bare:.0f} ms, factoid infer {1000 * whole:.0f} ms: {whole / bare:.2f} times")


def scale() -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{nodes}.onnx") for nodes in (10_000, 100_000)]
        for path in paths:
            onnx.save(transformer(int(path.stem)), path)
        base = _process("-m", "factoid", "infer", Path(__file__).parent.parent / "examples/detector.onnxtxt")
        for command in ("infer", "rewrite"):
            small, large = (_process("-m", "factoid", command, path, "-o", Path(folder, "out.onnx")) for path in paths)
            for unit, idle, a, b in zip(("s", "MB"), base, small, large):
                growth = f"{b / a:5.1f} times,{(b - idle) / (a - idle):5.1f} without start-up"
                print(f"{command:8}{a:8.1f} -> {b:8.1f} {unit:3}{growth}")


def chain() -> None:
    def cpu_seconds(model: onnx.ModelProto) -> float:
        start = time.process_time()
        _factoid(model)
        return time.process_time() - start

    _factoid(chain_of_layers(10))
    models = chain_of_layers(10_000), chain_of_layers(100_000)
    runs = [[cpu_seconds(model) for model in models] for _ in range(3)]
    small, large = map(min, zip(*runs))
    print(f"infer_shapes {1000 * small:.0f} -> {1000 * large:.0f} ms: {large / small:.1f} times")
    if large > MOST_GROWTH * small:
        sys.exit(f"ten times the nodes should take at most {MOST_GROWTH} times as long")


def weights() -> None:
    side, count = 4096, 36
    stored = [TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[side, side]) for i in range(count)]
    for index, tensor in enumerate(stored):
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in (("location", "weights.bin"), ("offset", index * 4 * side**2), ("length", 4 * side**2)):
            tensor.external_data.add(key=key, value=str(value))
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(count)]
    ends = [[helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, ["n", side])] for i in (0, count)]
    with tempfile.TemporaryDirectory() as folder:
        path, elsewhere = Path(folder, "model.onnx"), Path(folder, "elsewhere")
        path.write_bytes(helper.make_model(helper.make_graph(nodes, "large", *ends, stored)).SerializeToString())
        with Path(folder, "weights.bin").open("wb") as file:
            file.truncate(count * 4 * side**2)
        elsewhere.mkdir()
        for command in ("infer", "rewrite"):
            seconds, megabytes = _process("-m", "factoid", command, path, "-o", elsewhere / "model.onnx")
            print(f"{command:8}{count * 4 * side**2 / 1e9:.1f} GB of weights: {megabytes:.0f} MB, {seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    suites = parser.add_subparsers(required=True, metavar="SUITE")
    paths = {speedup: "folder", peers: "folder", startup: "model", pair: "model"}
    for suite in (speedup, peers, startup, scale, chain, weights, verify, pair):
        command = suites.add_parser(suite.__name__, description=suite.__doc__)
        command.set_defaults(suite=suite)
        if suite in paths:
            command.add_argument(paths[suite])
    add_speedup_options(suites.choices["speedup"])
    options = vars(parser.parse_args())
    options.pop("suite")(**options)


if __name__ == "__main__":
    main()
