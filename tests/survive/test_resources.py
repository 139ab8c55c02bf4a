"""Little memory, one core, and a very long run."""

import json
import os
from pathlib import Path

import pytest
from support.machine import LEAST, in_shell, needs_mounts, not_sanitized, results, start


def in_control_group(**files):
    """A stand-in: in a mount namespace of its own, the run finds these files. The kernel enforces nothing."""
    points = [
        line.split()[1]
        for line in Path("/proc/mounts").read_text().splitlines()
        if line.split()[2].startswith("cgroup")
    ]
    if not points:
        pytest.skip("no control groups are mounted")
    Path("group").mkdir()
    for name, text in files.items():
        Path("group", name.replace("_", ".")).write_text(text)
    return ["unshare", "--mount", *in_shell("".join(f"mount --bind group {point}; " for point in points) + 'exec "$@"')]


@needs_mounts
def test_a_control_groups_memory_and_quota_are_kept_to():
    under = in_control_group(memory_max="1000000000", memory_current="0", cpu_max="100000 100000")
    large, small = results("train", "mnist-mlp", "--batch", "1000000,4", "--steps", 2, "--warmup", 1, under=under)
    assert (large["status"], small["status"]) == ("does_not_fit", "valid")
    assert (small["case"]["threads"], small["machine"]["cpu_quota"]) == (1, 1)
    assert small["machine"]["memory_limit_bytes"] == 10**9


@not_sanitized
def test_a_limit_on_address_space_is_kept_to():
    run = ["train", "mnist-mlp", "--batch", "4000000,4", "--threads", 1, "--steps", 2, "--warmup", 1]
    assert [one["status"] for one in results(*run, under=["prlimit", "--as=3000000000"])] == ["does_not_fit", "valid"]


def measured(steps):
    """The result, its file's size, and the peak memory of the largest process, in bytes."""
    process = start("infer", *LEAST, "--steps", steps, "--out", steps)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, process.stderr.read()
    (file,) = Path(str(steps)).glob("*.json")
    return json.loads(file.read_text()), file.stat().st_size, 1024 * usage.ru_maxrss


@not_sanitized
@pytest.mark.full
def test_a_million_steps_take_no_more_memory_or_disk():
    short, _, short_peak = measured(20_000)
    long, size, peak = measured(1_000_000)
    assert sum(step["count"] for step in long["steps"]) == long["window"]["steps"] == 1_000_000
    assert long["samples"] == 4_000_000
    assert len(long["steps"]) <= 10_000
    assert size < 4e6
    # Eight bytes for each step would show.
    assert long["memory"]["peak_bytes"] < short["memory"]["peak_bytes"] + 6e6
    assert peak < short_peak + 6e6
