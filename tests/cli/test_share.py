"""Tenants, alone and together."""

import json
import os
import signal
from pathlib import Path

import namespaces
import pytest
from gpu.machines import STAND_IN, divided_a100, machine
from support.machine import (
    CORES,
    TINY,
    children,
    finish,
    gradmark,
    needs_namespaces,
    needs_two_cores,
    results,
    start,
    wait_for,
)

WORK = "resnet18 --image-size 32 --batch 4 --warmup 1"


def phases_of(found):
    return [(got["case"]["tenant"], got["case"]["phase"]) for got in found]


@needs_two_cores
def test_two_core_sets_alone_together_and_beside_the_whole():
    gradmark("infer", *TINY, "--steps", 5, "--out", "whole")
    gradmark("train", *TINY, "--steps", 2, "--out", "whole")
    tenants = (
        "--tenant",
        f"infer {WORK} --device cpu:{CORES[0]}",
        "--tenant",
        f"train {WORK} --device cpu:{CORES[1]} --steps 3",
    )
    text = gradmark("share", *tenants, "--steps", 8, "--baseline", "whole", "--out", "out").stdout
    found = results("report", "out")
    assert phases_of(found) == [(1, "alone"), (2, "alone"), (1, "together"), (2, "together")]
    assert [(got["samples"], got["machine"]["affinity"]) for got in found] == [
        (32, str(CORES[0])),
        (12, str(CORES[1])),
    ] * 2
    rates = [got["throughput"]["value"] for got in found]
    whole = {got["case"]["mode"]: got["throughput"]["value"] for got in results("report", "whole")}
    gain = rates[2] / whole["infer"] + rates[3] / whole["train"]
    expected = {
        "tenants": 2,
        "slowdown": rates[0] / rates[2],
        "total": rates[2] + rates[3],
        "baseline": whole["infer"],
        "gain": gain,
    }
    assert found[2]["sharing"] == pytest.approx(expected)
    assert f"{gain:.2f}x the whole device" in text
    assert gradmark("report", "out").stdout.startswith(text)


def test_a_tenant_that_finishes_early_keeps_its_load_on():
    one_core = f"--device cpu:{CORES[0]}"
    found = results(
        "share", "--tenant", f"infer {WORK} {one_core} --steps 1", "--tenant", f"infer {WORK} {one_core} --duration 2s"
    )
    # To the end of its window, the long tenant has only its half of the core.
    late = [sample for sample in found[3]["telemetry"]["series"] if sample["in_window"] and sample["seconds"] > 0.5]
    assert len(late) >= 2
    assert all(sample["cpu_percent"] < 70 for sample in late)


def test_a_tenant_that_cannot_run_is_a_finding_and_the_rest_go_on():
    tenants = ("--tenant", f"infer {WORK}", "--tenant", "train resnet50 --batch 1000000", "--tenant", f"infer {WORK}")
    found = results("share", *tenants, "--steps", 1, "--threads", 1)
    assert phases_of(found) == [(1, "alone"), (2, "alone"), (3, "alone"), (1, "together"), (3, "together")]
    assert [got["status"] for got in found] == ["valid", "does_not_fit", "valid", "valid", "valid"]


def test_if_a_tenant_dies_the_others_have_no_figure():
    process = start(
        "share", *("--tenant", f"infer {WORK} --threads 1") * 2, "--duration", "3s", "--json", "--out", "out"
    )
    wait_for(lambda: len(list(Path("out").glob("*.json"))) == 2)
    workers = wait_for(lambda: len(found := children(process)) == 2 and found)
    os.kill(workers[1], signal.SIGKILL)
    *_, other, dead = json.loads(finish(process, code=1).stdout)
    assert (other["status"], other["throughput"], dead["status"]) == ("invalid", None, "failed")
    assert "tenant 2" in other["reasons"][0]


@needs_namespaces
def test_tenants_on_two_hosts_each_bring_their_own_work():
    job = ("--rendezvous", f"{namespaces.ADDRESSES[0]}:29400", "--nodes", 2, "--steps", 2, "--threads", 1)
    with namespaces.linked_pair() as (first, second):
        other = start("share", "--tenant", f"train {WORK}", *job, "--node-rank", 1, under=second)
        found = results("share", "--tenant", f"infer {WORK}", *job, "--node-rank", 0, under=first)
        assert "tenant 2 together: valid" in finish(other).stderr
    assert [(got["case"]["mode"], got["status"]) for got in found] == [("infer", "valid"), ("train", "valid")] * 2


def test_each_slice_needs_no_uuids(shared):
    work = ("infer", *TINY, "--precision", "fp32", "--steps", 1)
    found = results("share", "--each-slice", *work, program=STAND_IN, env=machine(divided_a100(shared)))
    assert [got["machine"]["gpu"]["uuid"] for got in found] == [f"MIG-{index}0000000-0000" for index in range(4)] * 2


@pytest.mark.parametrize("hiding", ["", "-1"])
def test_each_slice_takes_no_gpu_that_is_hidden(shared, hiding):
    variables = machine(divided_a100(shared)) | {"CUDA_VISIBLE_DEVICES": hiding}
    done = gradmark("share", "--each-slice", "infer", *TINY, "--steps", 1, program=STAND_IN, env=variables, code=2)
    assert "finds no GPU" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((), "needs tenants"),
        (("infer", "resnet50"), "needs tenants"),
        (("--each-slice", "infer", "resnet50"), "finds no GPU"),
        (("--tenant", "infer resnet50"), "only one tenant"),
        (("--tenant", ""), "not a command"),
        (("--tenant", "infer resnet05"), "did you mean 'resnet50'"),
        (("--tenant", "infer resnet50 --batch 1,2"), "no list"),
        (("--tenant", "infer resnet50 --ranks 2"), "no option --ranks"),
        (("--tenant", "infer resnet50 --data 'a b"), "quote"),
        (("--tenant", "infer resnet50") * 2 + ("--baseline", "."), "measure the whole device first"),
    ],
)
def test_mistakes_are_named_before_anything_runs(arguments, expected):
    assert expected in gradmark("share", *arguments, code=2).stderr
    assert not list(Path().iterdir())
