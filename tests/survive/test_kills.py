"""SIGKILL at any moment, and two runs at once."""

import contextlib
import json
import os
import random
import signal
import time
import uuid
from pathlib import Path

import pytest
from support.machine import LEAST, alive, children, finish, results, start, wait_for

SUITE = (
    "defaults: {steps: 200, warmup: 1, threads: 1, batch: 4}\ncases: [{train: mnist-mlp}, {infer: mnist-mlp, ranks: 2}]"
)


def marked(mark):
    """The living processes that have this in their environment, whoever their parent now is."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if b"gradmark" in (folder / "comm").read_bytes() and mark.encode() in (folder / "environ").read_bytes():
                found.append(int(folder.name))
    return [pid for pid in found if alive(pid)]


@pytest.mark.parametrize("kills", [2, pytest.param(int(os.environ.get("KILLS", 100)), marks=pytest.mark.full)])
def test_a_killed_run_leaves_whole_files_and_no_worker_and_resumes(kills):
    Path("suite.yaml").write_text(SUITE)
    began = time.monotonic()
    results("suite", "suite.yaml", "--out", "whole")
    length = time.monotonic() - began
    rng, mark, landed = random.Random(1), uuid.uuid4().hex, 0
    for attempt in range(10 * kills):
        out = Path(f"out-{attempt}")
        process = start("suite", "suite.yaml", "--out", out, env={"TEST_MARK": mark})
        time.sleep(rng.uniform(0, length))
        # Stopped, it reaps no worker, so that their ids stay theirs.
        process.send_signal(signal.SIGSTOP)
        victims = [] if process.poll() is not None else children(process) if landed % 2 else [process.pid]
        if victims := [pid for pid in victims if alive(pid)]:
            os.kill(rng.choice(victims), signal.SIGKILL)
        process.send_signal(signal.SIGCONT)
        process.communicate(timeout=120)
        assert process.returncode in (0, 1, -signal.SIGKILL)
        assert wait_for(lambda: not marked(mark), 20)
        kept = [json.loads(file.read_text()) for file in out.glob("*.json")]
        assert all((one["status"] == "valid") == (one["throughput"] is not None) for one in kept)
        resumed = results("suite", "suite.yaml", "--out", out, "--resume")
        assert sorted((one["case"]["mode"], one["status"]) for one in resumed) == [
            ("infer", "valid"),
            ("train", "valid"),
        ]
        assert all(one in resumed for one in kept if one["status"] == "valid")
        landed += bool(victims)
        if landed == kills:
            break
    assert landed == kills


def test_two_runs_share_an_output_folder():
    runs = [start("infer", *LEAST, "--steps", 2, "--repeat", 2, "--out", "out", "--label", label) for label in "ab"]
    for run in runs:
        finish(run)
    assert sorted(one["case"]["label"] for one in results("report", "out")) == ["a", "a", "b", "b"]
    assert Path("out/report.html").read_text().rstrip().endswith("</html>")
