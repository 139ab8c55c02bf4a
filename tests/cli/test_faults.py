"""Workers that die, hang or are interrupted."""

import json
import os
import signal
from pathlib import Path

import pytest
from support.machine import TINY, alive, busy_workers, children, finish, result, start, wait_for


@pytest.mark.parametrize(
    ("sent", "expected"),
    [(signal.SIGSEGV, "signal 11"), (signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "has not answered")],
)
def test_a_lost_worker_fails_only_its_own_case(sent, expected):
    process = start("train", *TINY, "--engine", "torch,tuned", "--duration", "4s", "--peer-timeout", "2s", "--json")
    (worker,) = busy_workers(process)
    os.kill(worker, sent)
    lost, other = json.loads(finish(process, code=1).stdout)
    assert (lost["status"], lost["throughput"], lost["case"]["engine"], other["status"]) == (
        "failed",
        None,
        "torch",
        "valid",
    )
    assert expected in lost["reasons"][0]
    assert not alive(worker)


def test_a_case_that_passes_its_timeout_is_ended():
    got = result("train", *TINY, "--steps", 10**9, "--timeout", "1s", code=1)
    assert (got["status"], got["throughput"]) == ("timeout", None)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_finished_results_and_leaves_no_process(sent):
    process = start("infer", "resnet18", "--image-size", "32,512,33", "--batch", 4, "--steps", 50, "--out", "out")
    wait_for(lambda: list(Path("out").glob("*.json")))
    (worker,) = wait_for(lambda: children(process))
    process.send_signal(sent)
    finish(process, code=128 + sent, timeout=10)
    assert [json.loads(file.read_text())["status"] for file in sorted(Path("out").iterdir())] == [
        "valid",
        "interrupted",
    ]
    assert not alive(worker)


def test_workers_do_not_outlive_a_killed_supervisor():
    process = start("train", *TINY, "--ranks", 2, "--steps", 10**9)
    workers = busy_workers(process, 2)
    process.kill()
    finish(process, code=-signal.SIGKILL)
    assert wait_for(lambda: not any(map(alive, workers)), 10)
