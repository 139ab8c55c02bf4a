"""--price, --wrap and --worker on real runs."""

import os
import shlex
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

import pytest
from made_up import Tables
from support.machine import BUILD, TINY, alive, finish, gradmark, need, result, results, start, stat_of, wait_for

WORK = ("infer", *TINY, "--threads", 1)
# Like an image's runtime, it gives the worker other process numbers, another session and no environment.
BWRAP = "bwrap --dev-bind / / --unshare-pid --proc /proc --new-session --clearenv --setenv PATH /usr/bin:/bin"


@pytest.fixture
def bubblewrap():
    need(shutil.which("bwrap"), "bubblewrap is not installed")
    if subprocess.run([*BWRAP.split(), "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this kernel lets us make no namespace")
    mark = uuid.uuid4().hex
    return f"{BWRAP} --setenv MARK {mark}", mark


def marked(mark):
    """The living processes that have it in their command or environment."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if mark.encode() in (folder / "cmdline").read_bytes() + (folder / "environ").read_bytes():
                found.append(int(folder.name))
        except OSError:
            continue
    return [pid for pid in found if alive(pid)]


def test_a_run_has_its_cost_and_its_command_runs_it_again():
    got = result(*WORK, "--steps", 2, "--price", "$3.60", "--label", "it's here", "--out", "out")
    assert got["cost"] == {
        "per_hour": 3.6,
        "basis": "1 machine",
        "per_million_samples": pytest.approx(1000 / got["throughput"]["value"]),
    }
    (command,) = Tables("report", "out").column("commands", "command")
    assert result(*shlex.split(command)[1:])["case"] == got["case"]


def test_variants_take_turns_in_a_real_container(bubblewrap):
    wrap, mark = bubblewrap
    found = results(*WORK, "--steps", 2, "--isa", "avx2", "--wrap", "", "--wrap", wrap, "--repeat", 2, "--out", "out")
    assert [got["case"]["wrap"] for got in found] == [None, wrap] * 2
    assert [got["machine"]["container"] == "bubblewrap" for got in found] == [False, True] * 2
    assert {got["machine"]["instruction_set"] for got in found} == {"avx2"}
    assert not marked(mark)
    got = Tables("compare", "out")
    assert got.column("ratios", "runs", "compared") == [("2 in turns", "the runtime")]
    assert ("container", "bubblewrap") in got.column("differences", "item", "other_value")
    assert "This compares the runtime." in Path("out/report.html").read_text()


@pytest.mark.parametrize("ending", ["interrupt", "kill", pytest.param("freeze", marks=pytest.mark.full)])
def test_nothing_is_left_in_the_container(bubblewrap, ending):
    wrap, mark = bubblewrap
    if ending != "kill":
        wrap += """ sh -c 'sleep 600 >/dev/null 2>&1 & exec "$@"' sh"""
    process = start(*WORK, "--duration", "10m", "--wrap", wrap, "--peer-timeout", 2 if ending == "freeze" else 30)
    (worker,) = wait_for(lambda: [pid for pid in marked(mark) if int((stat_of(pid) or [0] * 12)[11]) > 100])
    if ending == "freeze":
        os.kill(worker, signal.SIGSTOP)
    else:
        process.send_signal(signal.SIGINT if ending == "interrupt" else signal.SIGKILL)
    finish(process, code={"interrupt": 130, "kill": -9, "freeze": 1}[ending], timeout=30)
    wait_for(lambda: not marked(mark), seconds=5)


def test_another_worker_goes_with_the_wrapper():
    Path("worker").write_text(f"#!/bin/sh\necho used >> uses\nexec {BUILD / 'libexec' / 'gradmark-worker'}\n")
    Path("worker").chmod(0o755)
    found = results(*WORK, "--steps", 1, "--wrap", "", "--wrap", "env A=1", "--worker", "./worker", "--out", "out")
    assert [(got["case"]["wrap"], got["case"]["worker"]) for got in found] == [(None, None), ("env A=1", "./worker")]
    assert Path("uses").read_text() == "used\n"
    assert Tables("report", "out").column("ratios", "compared") == ["both the runtime and the libraries"]


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (("--wrap", "no-such-runtime run"), 2, "there is no program 'no-such-runtime'"),
        (("--worker", "nowhere"), 2, "nowhere is not an executable program"),
        (("--wrap", "env", "--wrap", "env"), 2, "two variants"),
        (("--wrap", "", "--wrap", "env", *("--worker", "w") * 3), 2, "do not pair up"),
        (("--price", "free"), 2, "cannot use the price"),
        (("--wrap", "false"), 1, "must pass stdin and stdout"),
        (("--wrap", "echo a banner"), 1, "must pass stdin and stdout"),
    ],
)
def test_wrong_variants(options, code, message):
    assert message in gradmark(*WORK, *options, code=code).stderr
