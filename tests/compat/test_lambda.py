"""`gradmark lambda`, and its launcher."""

import csv
import json
import re
from pathlib import Path

import pytest
from support.machine import BUILD, gradmark, result, results

LAUNCHER = BUILD / "bin" / "run_benchmark.sh"
STAND_IN = BUILD / "tests" / "stand-in" / "bin" / "gradmark"
SYSTEM = "4xA100_SXM4_80GB_v1"
SHORT = ["--steps", 1, "--warmup", 0, "--out", "results"]

# Where Lambda's compiler looks: the last line that holds this, split at single spaces, at this place.
PLACES = {
    "ssd": ("Average images/sec:", -1),
    "bert_base_squad": ("training_sequences_per_second :", -6),
    "bert_large_squad": ("training_sequences_per_second :", -6),
    "gnmt": ("Training:", 4),
    "resnet50": ("Summary: train.loss", 11),
    "tacotron2": ("train_items_per_sec :", -2),
    "waveglow": ("train_items_per_sec :", -2),
}

BASE = """#!/bin/bash
NUM_GPU=1
NUM_EXP=3
SMALL=24  # for each GPU
PyTorch_resnet50_FP32_PARAMS=(
    "benchmark/Classification/ConvNets" args
    --batch-size    "640"
    # --batch-size  "1"
)
PyTorch_resnet50_AMP_PARAMS=( dir args --amp --batch-size '1280' )
PyTorch_gnmt_FP16_PARAMS=( dir args --train-batch-size "${SMALL}" )
PyTorch_bert_base_squad_FP16_PARAMS=( dir args "weights.pt" "2.0" "320" "0.0" "${NUM_GPU}" )
"""
OWN = """source config_v2/config_pytorch_base.sh
NUM_EXP=2
touch ran
STAMP=$(touch ran)
declare -A BATCH_SIZE_FIX=(
    [PyTorch_resnet50_AMP]=1000
    [PyTorch_bert_base_squad_FP16]="96"
)
source config_v2/fix.sh
"""


def check_tasks(count):
    """Every task's log and cell have the figure of its result."""
    found = [json.loads(file.read_text()) for file in Path("results", SYSTEM, "gradmark-results").glob("*.json")]
    assert len(found) == count
    for got in found:
        task, rate = got["suite"]["title"], got["throughput"]["value"]
        column = task[len("PyTorch_") :].rsplit("_", 1)[0].lower()
        (log,) = Path("results", SYSTEM, task).glob("*.txt")
        assert re.fullmatch(r"\d\d-\d\d-\d{4}_\d\d-\d\d-\d\d", log.stem)
        *lines, last = log.read_text().splitlines()
        mark, place = PLACES[column]
        figure = float([line for line in lines if mark in line][-1].split(" ")[place])
        assert (figure, last) == (pytest.approx(rate, abs=0.005), "DONE!")
        assert log.with_name("benchmark.para").read_text() == f"GLOBAL_BATCH {got['case']['batch']}\nGPU 1\n"
        table = Path(f"results/pytorch-train-throughput-v2-{'fp32' if task.endswith('FP32') else 'fp16'}.csv")
        (row,) = csv.DictReader(table.read_text().splitlines())
        assert list(row) == ["", *PLACES]
        assert (row[""], float(row[column])) == (SYSTEM, pytest.approx(rate, abs=0.011 if rate < 99 else 1))
        assert (got["case"]["label"], got["case"]["timeout"]) == (SYSTEM, 1500)
        assert any(f"not what {SYSTEM} names: this runs on the CPU" in warning for warning in got["warnings"])
        assert any("Lambda's reads real data" in note for note in got["notes"]) == (column != "resnet50")


def test_the_published_line_on_the_lighter_tasks():
    only = ["--only", "resnet50,SSD_FP32,bert_base_squad_FP32,tacotron2_FP32", "--sequence-length", 8]
    log = gradmark(SYSTEM, "all", 1500, *SHORT, "--batch", 2, *only, program=LAUNCHER).stdout
    check_tasks(5)
    assert "PyTorch_resnet50_AMP started: \n" in log
    assert [got["origin"] for got in results("report", ".")] == ["measured"] * 5
    assert log.endswith(Path("results", SYSTEM, "summary.txt").read_text())
    assert log.count(" :  sucessful\n") == 5
    system = dict(line.split(": ", 1) for line in Path("results", SYSTEM, "sys_pytorch.txt").read_text().splitlines())
    assert (len(system), system["GPU"], system["PyTorch Version"][:2]) == (10, "unavailable", "2.")


@pytest.mark.full
@pytest.mark.parametrize(("task", "length"), [("gnmt", 8), ("waveglow", 256), ("bert_large", 8)])
def test_the_heavier_tasks(task, length):
    gradmark(SYSTEM, task, 1500, *SHORT, "--batch", 1, "--sequence-length", length, "--threads", 1, program=LAUNCHER)
    check_tasks(2)


def test_a_task_that_fails_has_no_figure_and_hides_the_earlier_ones():
    command = ["lambda", "box", "resnet50_fp32"]
    size = [*SHORT, "--batch", 2, "--image-size", 32]
    gradmark(*command, 60, *size, "--repeat", 2)
    assert len(list(Path("results/box/PyTorch_resnet50_FP32").glob("*.txt"))) == 2
    log = gradmark(*command, 0.01, *size, code=1).stdout
    assert log.endswith("PyTorch_resnet50_FP32               : unsucessful\n")
    assert " sucessful" not in log
    assert "DONE!" not in log
    assert Path("results/pytorch-train-throughput-v2-fp32.csv").read_text().endswith("\nbox,,,,,,,\n")


def planned(*arguments):
    """Each task's options."""
    lines = gradmark("lambda", *arguments, "--dry-run").stdout.splitlines()
    return {task: line + " " for line in lines for task in line.split()[4].split(",")}


def test_all_means_fourteen_tasks_in_two_precisions():
    tasks = planned(SYSTEM, "all", 1500)
    assert len(tasks) == 14
    assert all(f"--precision {'tf32' if task.endswith('32') else 'fp16'} " in line for task, line in tasks.items())


@pytest.fixture
def configs():
    Path("scripts/config_v2").mkdir(parents=True)
    Path("scripts/config_v2/config_pytorch_base.sh").write_text(BASE)
    own = Path("scripts/config_v2/config_pytorch_box.sh")
    own.write_text(OWN, newline="\r\n")
    return own


def test_a_configuration_is_followed_and_never_run(configs, monkeypatch):
    tasks = planned("box", "all", 10, "--config", configs)
    batches = {task: found[1] for task, line in tasks.items() if (found := re.search(r"--batch (\d+)", line))}
    assert batches == {
        "PyTorch_resnet50_FP32": "640",
        "PyTorch_resnet50_AMP": "1000",
        "PyTorch_gnmt_FP16": "24",
        "PyTorch_bert_base_squad_FP16": "96",
    }
    assert all("--repeat 2 " in line for line in tasks.values())
    assert all("--batch 3 " in line for line in planned("box", "all", 10, "--config", configs, "--batch", 3).values())
    assert not list(Path().rglob("ran"))
    monkeypatch.chdir("scripts")
    assert planned("box", "all", 10) == tasks


@pytest.mark.parametrize(
    ("added", "wanted"),
    [
        ("source config_v2/config_pytorch_box.sh", "line 10: config_v2/config_pytorch_box.sh sources itself"),
        ("source absent.sh", "line 10: cannot find absent.sh"),
        ("if true; then NUM_EXP=1; fi", "line 10: `if true` would take running"),
        ("PyTorch_gnmt_FP16_PARAMS[3]=$((8 * 3))", "line 10: the batch of PyTorch_gnmt_FP16 is '$((8 * 3))'"),
        ("NAMES=( a", "line 10: a ( is never closed"),
        ("NUM_GPU = 4", "line 10: 'NUM_GPU' is no assignment"),
    ],
)
def test_a_bad_configuration_is_named_by_line(configs, added, wanted):
    configs.write_text(OWN + added)
    assert wanted in gradmark("lambda", "box", "--config", configs, code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ("box maskrcnn", "matches no task"),
        ("box all soon", "TIMEOUT"),
        ("../box", "cannot name a system"),
        ("box resnet --batch 1,2", "one result per task"),
        ("box gnmt --image-size 32", "applies to no task"),
    ],
)
def test_bad_arguments_are_named(arguments, wanted):
    assert wanted in gradmark("lambda", *arguments.split(), code=2).stderr


@pytest.fixture
def two_a100s():
    gpus = [
        {"name": "NVIDIA A100-SXM4-80GB", "uuid": f"GPU-{index}0000000", "capability": 80, "memory_mib": 81920}
        for index in (1, 2)
    ]
    Path("machine.json").write_text(json.dumps({"driver": "535.54.03", "cuda": 12020, "gpus": gpus}))
    env = {"STAND_IN_NVML": str(Path("machine.json").resolve()), "LD_LIBRARY_PATH": str(BUILD / "tests" / "nvml")}
    return {"program": STAND_IN, "env": env}


def test_the_name_gives_the_gpu_count_as_far_as_there_are_gpus(two_a100s):
    for system, ranks in [("Lab_8x_Texas_1xA100_v2", []), ("2xA100", ["2"]), (SYSTEM, ["2"])]:
        command = gradmark("lambda", system, "gnmt_fp32", "--dry-run", **two_a100s).stdout
        assert re.findall(r"--ranks (\d+)", command) == ranks


@pytest.mark.parametrize(("system", "warns"), [("Lab_1xA100_80GB_SXM4_v2", False), ("A100_40GB", True), ("A10", True)])
def test_the_name_is_held_against_the_gpu(two_a100s, system, warns):
    got = result("lambda", system, "resnet50_fp32", 100, *SHORT, "--batch", 2, "--image-size", 32, **two_a100s)
    assert (got["case"]["device"], got["case"]["precision"]) == ("cuda", "tf32")
    assert any("is not what" in warning for warning in got["warnings"]) == warns
    assert "GPU: NVIDIA_A100-SXM4-80GB\n" in Path("results", system, "sys_pytorch.txt").read_text()


def test_xla_on_a_gpu_says_what_it_is(two_a100s):
    log = gradmark("tf_cnn_benchmarks", "--model=lenet", "--num_batches=1", "--xla", **two_a100s).stdout
    assert "Devices:     ['/gpu:0']\n" in log
    assert "Precision:   tf32\nNote:        the tuned engine removes launch overhead" in log
