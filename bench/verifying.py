"""CPU time and peak memory of the commands that run models, with their worker counted in. Linux only."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import onnx

from .models import joined_inputs, save_wide_layers

_SECONDS_BETWEEN_LOOKS = 0.02


def _peak_megabytes(pid: int) -> float:
    """0 for a process that has ended."""
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM"):
                return int(line.split()[1]) * 1024 / 1e6
    return 0


def _children(pid: int) -> list[int]:
    with suppress(OSError):
        return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def _measure(job: str, words: list[object], limits: tuple[float, float] | None = None) -> bool:
    """Whether it ends with status 0 within the `limits`, in seconds and megabytes.

    The peaks of the two processes are added, though they may come at different times.
    """
    start, own, worker = os.times(), 0.0, 0.0
    with subprocess.Popen([sys.executable, "-m", "factoid", *map(str, words)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            own = max(own, _peak_megabytes(process.pid))
            worker = max([worker, *map(_peak_megabytes, _children(process.pid))])
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    end = os.times()
    seconds = end.children_user + end.children_system - start.children_user - start.children_system
    allowed = f"  (at most {limits[0]:g} s, {limits[1]:g} MB)" if limits else ""
    print(f"{job:40} status {process.returncode} {seconds:6.1f} s {own + worker:6.0f} MB{allowed}", flush=True)
    return not process.returncode and (limits is None or (seconds <= limits[0] and own + worker <= limits[1]))


def _rewritten(model: Path, folder: str) -> Path:
    target = Path(folder, "rewritten.onnx")
    subprocess.run([sys.executable, "-m", "factoid", "rewrite", model, "-o", target], check=True, capture_output=True)
    return target


def verify() -> None:
    met = []
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.onnx")
        save_wide_layers(model, 2048, 20, external=False)
        met.append(_measure("verify, 335 MB in the file", ["verify", model, _rewritten(model, folder)], (20, 1700)))
        save_wide_layers(model, 4096, 36, external=True)
        met.append(_measure("verify, 2.4 GB external", ["verify", model, _rewritten(model, folder)], (40, 1000)))
        met.append(_measure("rewrite --check, 2.4 GB external", ["rewrite", model, "--check"], (90, 6500)))
        onnx.save(joined_inputs(500), model)
        met.append(_measure("verify, 500 inputs", ["verify", model, model], (10, 500)))
        met.append(_measure("solve, 500 inputs", ["solve", model], (10, 500)))
    if not all(met):
        sys.exit("a job failed, or went past its limits")


def pair(model: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _measure(f"verify, {Path(model).name}", ["verify", model, _rewritten(Path(model), folder)])
