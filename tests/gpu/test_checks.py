"""`suite accept`'s checks, each on an injected fault, with the stand-in device and the stand-in NVML."""

import json
from pathlib import Path

import pytest
from machines import STAND_IN, machine, t4
from support.machine import finish, gradmark, result, results, start

SXM = {"name": "NVIDIA H100 80GB HBM3", "capability": 90, "memory_mib": 81559, "used_mib": 1, "reasons": 0}
SXM |= {"width": 16, "max_width": 16, "pcie_generation": 5, "vbios": "96.00.74.00.01", "power_limit": 700}
LINKS = ["all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast", "send-receive", "pairs"]
# What any CPU does. A slow stand-in takes 0.1 s for a product of 256 by 256, and so does 0.3 GFLOP/s.
LOW = {"products": "0.4 GFLOP/s"} | dict.fromkeys(["memory bandwidth", "host copies", *LINKS], "1 MB/s")


def h100s(count, **last):
    gpus = [
        SXM | {"uuid": f"GPU-{i}0000000", "serial": f"165400{i}", "pci_address": f"00000000:{i}B:00.0"}
        for i in range(count)
    ]
    return [*gpus[:-1], gpus[-1] | last]


def accept(gpus, *more, code, faults="", suite=None, **settings):
    """Returns the checks by their names. Without `suite`, it has these settings."""
    usual = {"checks": "inventory, health, peaks, memory, links, silent corruption", "together": "1s", "floors": LOW}
    cases = [{"train": "mnist-mlp", "batch": 2, "precision": "fp32", "warmup": 0, "threads": 1}]
    Path("s.yaml").write_text(json.dumps(usual | {"limits": {"outlier": 1, "drift": 100}, "cases": cases} | settings))
    env = machine(*gpus) | {"STAND_IN_MEMORY": "20000000", "STAND_IN_FAULTS": faults}
    length = () if "--duration" in more else ("--steps", 2)
    command = ("suite", suite or "s.yaml", "--collectives", "gloo", "--out", "out", *length, *more)
    accept.printed = finish(start(*command, program=STAND_IN, env=env), code, timeout=600).stdout
    tables = json.loads(gradmark("report", "out", "--format", "json", "--table", "acceptance").stdout)["tables"]
    return {row["check"]: row for row in tables["acceptance"] if row["started"] == tables["acceptance"][0]["started"]}


def those(checks, verdict):
    return {name: row["evidence"] for name, row in checks.items() if row["verdict"] == verdict}


def test_healthy_gpus_pass_each_check_in_order_though_capped_and_with_idle_nvlinks():
    gpus = [gpu | {"name": "NVIDIA H100 PCIe", "reasons": 0x4, "nvlinks": [False] * 18} for gpu in h100s(2)]
    checks = accept(gpus, "--expect", "2xH100 PCIe 80GB", code=0)
    stages = list(dict.fromkeys(row["stage"] for row in checks.values()))
    assert stages == ["inventory", "health", "peaks", "memory", "links", "silent corruption", "burn-in"]
    assert set(checks) - set(those(checks, "passed")) == {"drift"}
    assert "(90% of the memory)" in checks["pattern"]["evidence"]
    assert "also across devices of one model" in checks["training steps"]["evidence"]
    assert accept.printed.endswith("Incomplete: nothing failed, but 1 check could not be judged.\n")
    assert "'drift' was not judged" in gradmark("report", "out", "--strict", code=1).stderr
    assert all(word in Path("out/report.html").read_text() for word in ("1654001", "00000000:1B:00.0", "Signature"))
    for form in ("html", "json", "md", "junit"):
        hidden = gradmark("report", "out", "--anonymize", "--format", form).stdout
        assert not any(word in hidden for word in ("1654001", "00000000:1B", "GPU-10000000"))


@pytest.mark.full
def test_a_t4_at_x8_is_accepted_by_the_five_minute_form_and_its_lack_of_links_withholds_nothing(shared):
    checks = accept(
        [t4(shared)],
        "--expect",
        "1xT4",
        "--duration",
        "5m",
        "--strict",
        "--timeout",
        "10m",
        code=0,
        floors=LOW | {"products": "1 MFLOP/s"},
        cases=[
            {"train": "mnist-mlp", "batch": 2, "precision": "fp32", "name": "one"},
            {"train": "mnist-mlp", "batch": 4, "precision": "fp32", "name": "two"},
        ],
    )
    assert set(those(checks, "does not apply")) == {"alike", "collectives", "outliers"}
    assert accept.printed.endswith("\nAccepted.\n")


def test_a_t4_at_x8_passes_and_its_floor_for_host_copies_goes_by_those_lanes(shared):
    floors = {"products": "1 MFLOP/s", "memory bandwidth": "1 MB/s"}
    checks = accept(
        [t4(shared) | {"pcie_generation": 1}], "--expect", "1xT4", "--only", "health,peaks,links", code=0, floors=floors
    )
    assert (checks["host copies"]["floor"], checks["collectives"]["verdict"]) == (985e6, "does not apply")
    assert not any(row["verdict"] == "FAILED" for row in checks.values())
    assert any("x8 where x16 is possible" in one["detail"] for one in results("report", "out")[0]["checks"])


def test_equally_slow_gpus_fail_the_built_in_floors():
    checks = accept(h100s(2), "--only", "peaks", suite="accept", code=1)
    assert all(f"GPU {i} (GPU-{i}0000000)" in checks["products"]["evidence"] for i in range(2))
    assert (checks["memory bandwidth"]["floor"], checks["memory bandwidth"]["verdict"]) == (1905e9, "FAILED")
    assert "DCGM" in checks["memory bandwidth"]["source"]


def test_a_slow_gpu_and_each_kind_of_corruption_are_named():
    faults = "GPU-10000000=slow:aten::mm GPU-20000000=glitches:aten::bitwise_xor GPU-20000000=flips:aten::convolution"
    faults += " GPU-00000000=glitches:aten::mm"
    failed = those(accept(h100s(3), "--only", "peaks,memory,corruption", faults=faults, code=1), "FAILED")
    assert {name: evidence[:5] for name, evidence in failed.items()} == {
        "products": "GPU 1",
        "pattern": "GPU 2",
        "repeated products": "GPU 0",
        "training steps": "GPU 2",
    }
    assert all(evidence.count("GPU-") == 1 for evidence in failed.values())
    assert "1 word read back wrong" in failed["pattern"]
    assert "differed bitwise from the first" in failed["repeated products"]
    assert "differ bitwise from 2 devices of the same model" in failed["training steps"]


@pytest.mark.parametrize(
    ("gpus", "order", "check", "said"),
    [
        (h100s(7), "8xH100 SXM", "as ordered", "has 7x NVIDIA H100 80GB HBM3, not 8x H100 SXM"),
        (h100s(2), "2xH200", "as ordered", "has 2x NVIDIA H100 80GB HBM3, not 2x H200"),
        (h100s(2), "4x2xH100", "as ordered", "the job has 1 node, not 4"),
        (
            h100s(2, memory_mib=40960),
            "2xH100",
            "as ordered",
            "GPU 1 (GPU-10000000) on HOST has 40.0 GiB of memory, not 80",
        ),
        (h100s(3, vbios="96.00.61"), "3xH100", "alike", "GPU 2 (GPU-20000000) on HOST has VBIOS 96.00.61"),
        (h100s(3, power_limit=500), "3xH100", "alike", "GPU 2 (GPU-20000000) on HOST has a power limit of 500 W"),
    ],
    ids=["missing", "model", "nodes", "memory", "vbios", "power"],
)
def test_the_inventory_is_held_to_the_order(gpus, order, check, said):
    checks = accept(gpus, "--expect", order, "--only", "inventory", code=1)
    assert said.replace("HOST", results("report", "out")[0]["machine"]["host"]) in those(checks, "FAILED")[check]


def test_a_lost_a_hung_and_an_unwell_gpu_fail_and_the_other_goes_on():
    gpus = [*h100s(4, reasons=0x40), SXM | {"gone": True}]
    faults = "GPU-10000000=hangs:aten::bitwise_xor GPU-20000000=lost:aten::bitwise_xor"
    checks = accept(gpus, "--timeout", "20s", faults=faults, code=1, checks="memory, health", expect="5xH100")
    failed = those(checks, "FAILED")
    hung, lost = failed["pattern"].split("; ")
    assert hung.startswith("GPU 1 ")
    assert "it hung" in hung
    assert lost.startswith("GPU 2 ")
    assert "unspecified launch failure" in lost
    assert "GPU 4 has fallen off the bus" in failed["doctor"]
    assert failed["health"].startswith("GPU 3 ")
    burned_in = {one["case"]["device"] for one in results("report", "out") if one["throughput"]}
    assert burned_in == {"GPU-00000000", "GPU-30000000"}


def test_wrong_arithmetic_fails_the_health_check():
    env = machine(*h100s(1)) | {"STAND_IN_MEMORY": "200000000", "STAND_IN_FAULTY": "1"}
    done = gradmark("suite", "accept", "--only", "health", program=STAND_IN, env=env, code=1)
    assert "FAILED: health: selftest: GPU-00000000" in done.stderr


def test_a_machine_with_no_gpu_is_never_accepted():
    done = gradmark("suite", "accept", "--only", "inventory", env={"CUDA_VISIBLE_DEVICES": ""})
    assert "1 node with no GPU" in done.stdout
    assert "\nIncomplete" in done.stdout
    done = gradmark(
        "suite", "accept", "--only", "inventory", "--expect", "8xH100", env={"CUDA_VISIBLE_DEVICES": ""}, code=1
    )
    assert "has no GPU, not 8x H100" in done.stdout


def test_floors_from_a_known_good_machine_take_the_place_of_all_others():
    accept(h100s(1), "--only", "peaks,burn-in", code=0)
    good = results("report", "out")
    for one in good:
        for outcome in one["checks"]:
            outcome["value"] = {"products": 2e15, "memory bandwidth": 2e3, "host copies": 2e3}.get(outcome["what"])
        if one["throughput"]:
            one["throughput"]["value"] = 2e9
    Path("good.json").write_text(json.dumps(good))
    checks = accept(h100s(1), "--only", "peaks,burn-in", "--floors-from", "good.json", code=1)
    assert {name: checks[name]["floor"] for name in those(checks, "FAILED")} == {
        "products": 1.9e15,
        "train mnist-mlp": 1.9e9,
    }
    assert (checks["host copies"]["floor"], checks["host copies"]["source"][:21]) == (1900, "95% of the known-good")
    assert "has no valid result for any case" in gradmark("suite", "quick", "--floors-from", "good.json", code=2).stderr


def test_doctor_saves_a_result_that_reports_its_faults():
    gradmark("doctor", "--out", "out", program=STAND_IN, env=machine(*h100s(2, reasons=0x40)))
    saved = result("report", "out")
    assert (saved["status"], [gpu["serial"] for gpu in saved["inventory"][0]["gpus"]]) == (
        "checked",
        ["1654000", "1654001"],
    )
    assert [one["device"] for one in saved["checks"] if not one["passed"]] == ["GPU-10000000"]
    for form in ("text", "md", "html", "junit"):
        assert "is throttled (heat)" in gradmark("report", "out", "--format", form, "--strict", code=1).stdout


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("expect: 8xH100\ncases: [{train: lenet}]", "line 1: `expect` is for a suite with `checks`"),
        ("checks: [peaks]\ncases: [{train: lenet}]", "line 1: `checks` come before a burn-in"),
        ("together: 1s\nchecks: [peeks]\ncases: [{train: lenet}]", "peaks"),
        (
            "together: 1s\nchecks: [links]\nfloors: {all-reduce: 400}\ncases: [{train: lenet}]",
            "line 3: `all-reduce` has no unit",
        ),
        ("together: 1s\ncases: [{probe: pairs}]", "line 2: a probe cannot run on each device"),
        ("cases: [{train: lenet, at-least: 400 GB/s}]", "the result is in images/s"),
        ("cases: [{probe: peaks, batch: 4}]", "`batch` does not apply to `probe`"),
        ("cases: [{train: lenet, operation: broadcast}]", "`operation` does not apply to `train`"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, said):
    Path("s.yaml").write_text(text)
    assert said in gradmark("suite", "s.yaml", "--dry-run", code=2).stderr
