"""Several ranks on one machine."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import namespaces
import pytest
from support.machine import (
    CORES,
    LEAST,
    TINY,
    alive,
    at_full_speed,
    busy_workers,
    children,
    finish,
    gradmark,
    in_shell,
    needs_namespaces,
    needs_two_cores,
    result,
    results,
    start,
    wait_for,
    words,
)


@needs_two_cores
def test_a_sweep_gives_whole_job_figures_and_the_scaling():
    done = gradmark("train", *TINY, "--ranks", "1,2", "--steps", 3, "--project", 8, "--out", "out")
    assert all(word in done.stdout for word in ("speed-up", "efficiency", "These values are projected"))
    one, two = results("report", "out")
    assert (one["samples"], two["samples"]) == (12, 24)
    assert two["throughput"]["value"] == pytest.approx(24 / two["seconds"])
    assert one["ranks"][0]["device"] == two["ranks"][0]["device"] != two["ranks"][1]["device"]
    assert two["communication"]["transport"] == "gloo over TCP on 127.0.0.1"
    assert two["communication"]["bytes_per_step"] == pytest.approx(4 * two["model"]["parameters"], rel=0.01)
    assert len(two["communication"]["buckets"]) > 2
    assert [point["ranks"] for point in two["projection"]["points"]] == [4, 8]


@pytest.mark.parametrize("engine", ["tuned", "torch"])
def test_three_ranks_on_one_shard_take_equal_steps(shards, engine):
    got = result(
        "train",
        *TINY,
        "--engine",
        engine,
        "--ranks",
        3,
        "--epochs",
        1,
        "--data",
        next(shards.glob("train-*")),
        "--gradient-precision",
        "bf16",
    )
    assert got["samples"] == 50
    assert [(rank["steps"], rank["samples"]) for rank in got["ranks"]] == [(5, 17), (5, 17), (5, 16)]
    assert got["communication"]["bytes_per_step"] == pytest.approx(2 * got["model"]["parameters"], rel=0.01)
    assert any("3 ranks share" in warning for warning in got["warnings"]) == (len(CORES) < 3)


@pytest.mark.parametrize(
    ("command", "origin"), [(("train", "--sync", "none"), "unsynchronized"), (("infer",), "measured")]
)
def test_ranks_that_exchange_nothing_share_one_window(command, origin):
    got = result(*command, *TINY, "--ranks", 2, "--duration", "1s")
    assert (got["origin"], got["communication"]["transport"]) == (origin, None)
    assert got["samples"] == sum(rank["samples"] for rank in got["ranks"])
    assert got["seconds"] == max(rank["seconds"] for rank in got["ranks"])
    assert min(rank["seconds"] for rank in got["ranks"]) > 0.5


def test_emulated_accelerators_read_their_shares_cold(shards):
    got = result(
        "train",
        "resnet50",
        "--emulate",
        200,
        "--no-decode",
        "--batch",
        8,
        "--ranks",
        3,
        "--data",
        shards,
        "--epochs",
        1,
        "--cache",
        "cold",
    )
    assert (got["samples"], got["origin"], got["storage"]["cold_proof"]) == (200, "emulated", "device")
    assert got["throughput"]["value"] <= 600


def test_ranks_in_lockstep_end_together_by_the_clock_and_at_a_fault():
    got = result("train", *LEAST, "--ranks", 2, "--duration", "0.5s")
    assert (got["window"]["stopped_by"], got["ranks"][0]["steps"]) == ("duration", got["ranks"][1]["steps"])
    assert got["seconds"] >= 0.5
    assert 0 < got["communication"]["exposed_seconds"] <= min(rank["communication_wait"] for rank in got["ranks"])
    got = result("train", *LEAST, "--ranks", 2, "--steps", 10**9, "--learning-rate", 1e30, code=1)
    assert (got["status"], got["window"]["stopped_by"]) == ("invalid", "fault")


def test_one_rank_goes_through_the_library_only_if_it_is_told_to():
    work = ("train", *LEAST, "--steps", 3, "--engine", "tuned,torch", "--collectives", "gloo")
    for alone, through in zip(results(*work), results(*work, "--sync", "always"), strict=True):
        link = through["communication"]
        assert (alone["communication"]["transport"], link["transport"]) == (None, "gloo over TCP on 127.0.0.1")
        assert link["bytes_per_step"] == pytest.approx(4 * through["model"]["parameters"], rel=0.1)
        assert link["bus_bytes_per_second"] is None
        assert [step["loss"] for step in through["steps"]] == pytest.approx([step["loss"] for step in alone["steps"]])


def test_probe_with_one_rank_in_a_group_keeps_its_peaks():
    got = result("probe", "--sync", "always", "--threads", 1)
    assert (got["communication"]["transport"], got["communication"]["sweep"]) == ("gloo over TCP on 127.0.0.1", [])
    assert got["communication"]["latency_seconds"] > 0
    assert got["peaks"]


def test_a_worker_may_lock_as_much_memory_as_the_hard_limit_allows():
    process = start("train", *LEAST, "--steps", 10**9, under=in_shell('ulimit -l 64; ulimit -S -l 8; exec "$@"'))
    (worker,) = wait_for(lambda: children(process))
    wait_for(lambda: re.search(r"locked memory +65536 +65536", Path(f"/proc/{worker}/limits").read_text()))


def test_probe_sweeps_all_reduce_sizes():
    sweep = result("probe", "--ranks", 3)["communication"]["sweep"]
    assert sweep[0]["least_seconds"] <= sweep[0]["seconds"] <= sweep[0]["most_seconds"]
    assert [row["bytes"] for row in sweep[:13]] == [8 * 4**power for power in range(13)]
    assert sweep[-1]["bus_bytes_per_second"] == pytest.approx(4 / 3 * sweep[-1]["bytes"] / sweep[-1]["seconds"])


@needs_namespaces
@at_full_speed
def test_a_slowed_link_gets_the_network_verdict():
    with namespaces.slow_loopback("800mbit") as inside:
        got = result("train", *TINY, "--ranks", 2, "--steps", 2, under=inside)
    assert got["bottleneck"]["kind"] == "network"
    assert got["communication"]["bus_bytes_per_second"] < 800e6 / 8


@needs_two_cores
@at_full_speed
def test_a_slowed_rank_is_named_and_the_network_is_not_blamed():
    pair = f"cpu:{CORES[0]}+{CORES[1]}"
    rivals = [
        subprocess.Popen(words("taskset", "-c", CORES[1], sys.executable, "-c", "while True: pass")) for _ in range(2)
    ]
    try:
        got = result("train", "resnet18", "--batch", 8, "--warmup", 1, "--steps", 2, "--ranks", 2, "--device", pair)
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()
    slowed = next(rank["rank"] for rank in got["ranks"] if rank["device"] == f"cpu:{CORES[1]}")
    assert got["communication"]["straggler"] == slowed
    assert any(f"rank {slowed} on" in warning and "straggler" in warning for warning in got["warnings"])
    assert got["bottleneck"]["kind"] == "compute"


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_rank_is_named_and_no_process_is_left(sent):
    process = start("train", *TINY, "--ranks", 2, "--steps", 10**9, "--peer-timeout", "2s", "--json")
    workers = busy_workers(process, 2)
    listening = [
        line.split()[3]
        for line in subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
        if "gradmark" in line
    ]
    os.kill(workers[1], sent)
    (got,) = json.loads(finish(process, code=1, timeout=30).stdout)
    assert got["reasons"][0].startswith(f"rank 1 on {os.uname().nodename} ")
    assert not any(map(alive, workers))
    assert listening
    assert all(address.startswith("127.0.0.1:") for address in listening)
