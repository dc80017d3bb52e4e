"""The process in which models are run."""

import os
import platform
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

import pytest

from infer.constraints import OutOfTime, time_limit
from rewrite.proof import verify
from rewrite.replay.worker import Remote, WorkerLost
from tests.oracle import parse

ROOT = Path(__file__).parents[3]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only there does a division trap")


def module(name, **limits):
    return Remote(partial(import_module, name), **limits)


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().rpartition(")")[2].split()[0] != "Z"


def test_one_worker_serves_all_until_it_crashes():
    system = module("os")
    first = system.call("getpid")
    assert first == module("os").call("getpid") != os.getpid()
    with pytest.raises(FileNotFoundError):
        system.call("stat", "/no/such/file")
    with pytest.raises(WorkerLost, match="SIGABRT") as caught:
        system.call("abort")
    assert caught.value.crashed and system.call("getpid") != first


def test_to_be_killed_is_no_crash():
    system = module("os")
    with pytest.raises(WorkerLost, match="SIGKILL") as caught:
        system.call("kill", system.call("getpid"), signal.SIGKILL)
    assert not caught.value.crashed


def test_what_it_prints_is_no_reply():
    assert module("os").call("write", 1, b"noise") == 5


@on_linux
def test_a_call_is_limited_in_memory_and_time():
    with pytest.raises(MemoryError):
        module("numpy", memory=2**26).call("ones", 2**24)
    assert module("numpy", memory=2**26).call("ones", 2**20).all()
    with pytest.raises(WorkerLost, match=r"cut off after 0\.2 s"):
        module("time", seconds=0.2).call("sleep", 100)
    with pytest.raises(OutOfTime), time_limit(0.2):
        module("time").call("sleep", 100)


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(partial(module("operator").call, "neg"), range(200))) == [-n for n in range(200)]


BUSY = """
import sys
from functools import partial
from importlib import import_module
from rewrite.replay.worker import Remote, scratch_folder

print(Remote(partial(import_module, "os")).call("getpid"), scratch_folder(), flush=True)
Remote(partial(import_module, "time")).call("sleep", 100)
"""


@on_linux
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_it_ends_with_its_parent_and_leaves_no_files(how):
    with subprocess.Popen([sys.executable, "-c", BUSY], cwd=ROOT, stdout=subprocess.PIPE, text=True) as parent:
        worker, folder = parent.stdout.readline().split()
        assert is_running(worker) and os.path.isdir(folder)
        time.sleep(0.2)
        parent.send_signal(how)
    deadline = time.monotonic() + 10
    while is_running(worker) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(worker) and not os.path.exists(folder)


FORKING = """
import os
from functools import partial
from importlib import import_module
from rewrite.replay.worker import Remote

system = Remote(partial(import_module, "os"))
worker = system.call("getpid")
if not os.fork():
    raise SystemExit(system.call("getppid") != os.getpid())
print(os.wait()[1], system.call("getpid") == worker)
"""


@on_linux
def test_a_forked_child_has_a_worker_of_its_own(python):
    assert python("-c", FORKING).stdout == "0 True\n"


TRAPS = "g (float[N] x) => (int64[N] y) <int64 k = {-1}> { l = Log(x) i = Cast<to=7>(l) y = %s(i, k) }"
"""The logarithm of a negative number becomes the least integer, and dividing that by -1 is a hardware fault."""


def test_a_crash_of_the_first_model_says_nothing():
    assert verify(parse(TRAPS % "Div"), parse(TRAPS % "Div"))


@on_x86
def test_a_crash_of_only_the_second_is_its_failure():
    found = verify(parse(TRAPS % "Mul"), parse(TRAPS % "Div")).counterexample
    assert "crashed with SIGFPE" in found.failure and (found.inputs["x"] < 0).any()
