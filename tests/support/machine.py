"""Runs the real binary, and says what this machine can test."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path

import namespaces
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GRADMARK_BUILD", ROOT / "build"))
GRADMARK = BUILD / "bin" / "gradmark"
MPIRUN = [(BUILD / "env").resolve() / "bin" / "mpirun", "--allow-run-as-root", "--oversubscribe"]
CORES = sorted(os.sched_getaffinity(0))
HAS_AVX512 = "avx512f" in Path("/proc/cpuinfo").read_text()
HAS_BF16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
PRECISIONS = ["fp32", "bf16"] if HAS_BF16 else ["fp32"]
# Where the tests that are marked `device` run: "cpu", "stand-in" or "cuda".
DEVICE = os.environ.get("GRADMARK_TEST_DEVICE", "stand-in")
SANITIZED = "GRADMARK_SANITIZED" in os.environ
PATIENCE = 5 if SANITIZED else 1

# A real network that takes a few hundredths of a second a step.
TINY = ["resnet18", "--image-size", 32, "--batch", 4, "--warmup", 1]
# The least that trains.
LEAST = ["mnist-mlp", "--batch", 4, "--warmup", 1, "--threads", 1]
# Root without its capabilities is an ordinary user, but can still reach the build.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []

needs_namespaces = pytest.mark.skipif(not namespaces.available(), reason="network namespaces need root and iproute2")
needs_mounts = pytest.mark.skipif(
    subprocess.run("unshare --mount true", shell=True, capture_output=True, check=False).returncode != 0,
    reason="mounts of its own need root",
)
# Its shadow memory takes terabytes of addresses, and it adds to every allocation.
not_sanitized = pytest.mark.skipif(SANITIZED, reason="a sanitizer changes the use of memory")
# It slows our code and not the libraries, the disk or the network, so that something else is the bottleneck.
at_full_speed = pytest.mark.skipif(SANITIZED, reason="a sanitizer moves the bottleneck")
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="it needs two cores")

started = []


def need(condition, reason):
    """For shared data and downloads, which a user may lack and CI may not."""
    if not condition:
        (pytest.fail if os.environ.get("GRADMARK_NO_SKIPS") else pytest.skip)(reason)


def words(*parts):
    return [str(part) for part in parts]


def in_shell(script):
    """For `under`: in the script, "$@" is gradmark with its arguments."""
    return ["bash", "-o", "pipefail", "-ec", script, "bash"]


def start(*arguments, under=(), program=GRADMARK, env=None, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "errors": "replace"}
    process = subprocess.Popen(words(*under, program, *arguments), env=os.environ | (env or {}), **pipes, **options)
    started.append(process)
    return process


def finish(process, code=0, timeout=180):
    try:
        out, err = process.communicate(timeout=timeout * PATIENCE)
    finally:
        process.kill()
    assert process.returncode == code, err
    return subprocess.CompletedProcess(process.args, code, out, err)


def gradmark(*arguments, code=0, **options):
    return finish(start(*arguments, **options), code)


def results(*arguments, **options):
    return json.loads(gradmark(*arguments, "--json", **options).stdout)


def result(*arguments, **options):
    (only,) = results(*arguments, **options)
    return only


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds * PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def children(process):
    return [int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


def stat_of(pid):
    """The fields after the name, or nothing if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    except OSError:
        return []


def alive(pid):
    return stat_of(pid)[:1] not in ([], ["Z"])


def busy_workers(process, count=1):
    """Waits until that many workers have computed for a while, and returns them in order of rank."""

    def ready():
        busy = [pid for pid in children(process) if int((stat_of(pid) or [0] * 12)[11]) > 150]
        return len(busy) == count and busy

    return wait_for(ready)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
