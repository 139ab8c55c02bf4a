"""train and infer, as a user runs them."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from statistics import mean

import pytest
from support.machine import (
    CORES,
    GRADMARK,
    HAS_BF16,
    PRECISIONS,
    TINY,
    gradmark,
    needs_two_cores,
    result,
    results,
    words,
)


def test_a_result_holds_what_ran_and_adds_up():
    got = result("train", *TINY, "--steps", 6, "--label", "lab-7", "--out", "out")
    assert (got["schema"], got["status"], got["origin"], got["reasons"]) == (1, "valid", "measured", [])
    expected = {"engine": "tuned", "device": "cpu", "precision": "fp32", "batch": 4, "ranks": 1, "label": "lab-7"}
    assert expected.items() <= got["case"].items()
    assert got["requested"]["engine"] == "auto"
    assert (got["samples"], len(got["steps"])) == (24, 6)
    assert got["seconds"] == pytest.approx(sum(step["seconds"] for step in got["steps"]))
    figure = got["throughput"]
    assert figure["low"] < figure["value"] == pytest.approx(24 / got["seconds"])
    assert figure["value"] < figure["high"]
    assert got["flops_per_second"] == pytest.approx(figure["value"] * got["model"]["flops_per_sample"])
    assert got["latency_ms"]["p50"] > 0
    assert (
        got["latency_ms"]["p90"]
        is got["accuracy"]["top1"]
        is got["telemetry"]["watts"]
        is got["cost"]["per_hour"]
        is None
    )
    assert got["memory"]["peak_bytes"] > 3 * 4 * got["model"]["parameters"]
    assert {"onednn", "gradmark"} <= got["software"].keys()
    (saved,) = Path("out").iterdir()
    assert json.loads(saved.read_text()) == got


def test_lists_sweep_and_the_table_shows_what_varies():
    done = gradmark(
        "infer",
        "resnet18",
        "--image-size",
        32,
        "--engine",
        "tuned,torch",
        "--batch",
        "auto,2",
        "--steps",
        2,
        "--warmup",
        0,
        "--threads",
        1,
    )
    heading, _, columns, *rows = done.stdout.splitlines()
    assert "precision fp32" in heading
    assert columns.split()[:4] == ["case", "engine", "batch", "images/s"]
    assert [row.split()[1:3] for row in rows[:4]] == [
        ["tuned", "16*"],
        ["tuned", "2"],
        ["torch", "16*"],
        ["torch", "2"],
    ]
    assert "lowered" in rows[4]
    assert gradmark("report", "gradmark-results", "gradmark-results").stdout.startswith(done.stdout)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("engine", ["tuned", "torch"])
@pytest.mark.parametrize(("model", "side"), [("resnet18", 32), pytest.param("resnet50", 96, marks=pytest.mark.full)])
def test_training_on_the_sample_learns_its_classes(engine, precision, model, side):
    work = (
        "--image-size",
        side,
        "--batch",
        16,
        "--engine",
        engine,
        "--precision",
        precision,
        "--warmup",
        0,
        "--steps",
        40,
    )
    losses = [
        step["loss"] for step in result("train", model, "--data", "sample", "--learning-rate", 0.003, *work)["steps"]
    ]
    assert losses[0] > 6
    # Knowing only which ten classes occur would give ln 10 = 2.3.
    assert mean(losses[-10:]) < 2.15


def test_the_same_seed_gives_the_same_run():
    def losses(seed, decoders):
        got = result("train", *TINY, "--data", "sample", "--steps", 4, "--seed", seed, "--decode-threads", decoders)
        return [step["loss"] for step in got["steps"]]

    assert losses(1, 1) == losses(1, 3) != losses(2, 1)


def test_with_no_length_it_says_why_it_stopped():
    done = gradmark("train", "resnet18", "--emulate", 200, "--batch", 8, "--data", "sample", "--no-decode")
    assert "stopped once the throughput was steady" in done.stdout


@pytest.mark.parametrize("engine", ["tuned", "torch"])
def test_a_diverged_run_has_no_figure(engine):
    got = result("train", *TINY, "--engine", engine, "--learning-rate", 1e30, "--steps", 20, code=1)
    assert (got["status"], got["throughput"]) == ("invalid", None)
    assert f"at step {len(got['steps'])};" in got["reasons"][0]


def test_a_batch_that_cannot_fit_is_a_finding_and_takes_no_memory():
    small, huge = results("train", "resnet18", "--image-size", 32, "--batch", "2,10000000", "--steps", 1)
    assert (small["status"], huge["status"], huge["throughput"]) == ("valid", "does_not_fit", None)
    assert all(part in huge["reasons"][0] for part in ("needs about", "is free", "would fit"))
    gradmark("train", "resnet50", "--batch", 1000000, code=1)


def test_what_cannot_run_is_unsupported_and_never_replaced():
    found = results(
        "infer", *TINY, "--steps", 1, "--isa", "avx2", "--engine", "tuned,torch", "--precision", "fp32,bf16,tf32"
    )
    assert [got["status"] for got in found] == ["valid", "unsupported", "unsupported"] * 2
    assert found[0]["machine"]["instruction_set"] == found[3]["machine"]["instruction_set"] == "avx2"
    mixed = result("infer", *TINY, "--steps", 1, "--precision", "amp", code=0 if HAS_BF16 else 1)
    assert (mixed["case"]["precision"], mixed["requested"]["precision"]) == ("bf16", "amp")


def test_cuda_without_a_gpu_says_so():
    got = result("train", *TINY, "--device", "cuda", env={"CUDA_VISIBLE_DEVICES": "-1"}, code=1)
    assert got["status"] == "unsupported"
    assert "CUDA" in got["reasons"][0]
    assert "--device cpu" in got["reasons"][0]


@needs_two_cores
def test_threads_follow_the_mask_and_a_launchers_binding_is_noticed():
    launcher = {"OMPI_COMM_WORLD_SIZE": "1", "OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_LOCAL_SIZE": "1"}
    got = result("infer", *TINY, "--steps", 1, under=["taskset", "-c", CORES[0]], env=launcher)
    assert got["case"]["threads"] == 1
    assert any("--bind-to none" in warning for warning in got["warnings"])
    chosen = result("infer", *TINY, "--steps", 1, "--device", f"cpu:{CORES[1]}")
    assert (chosen["case"]["threads"], chosen["machine"]["affinity"], chosen["warnings"]) == (1, str(CORES[1]), [])


def test_a_busy_machine_is_warned_of():
    with subprocess.Popen(words("taskset", "-c", CORES[0], sys.executable, "-c", "while True: pass")) as rival:
        try:
            got = result("infer", *TINY, "--duration", "1s", "--device", f"cpu:{CORES[0]}")
        finally:
            rival.kill()
    assert any("other processes took" in warning for warning in got["warnings"])


def test_a_terminal_gets_a_progress_bar_that_vanishes():
    ours, theirs = pty.openpty()
    command = words(GRADMARK, "infer", *TINY, "--duration", "1s")
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True
    )
    drawn = os.read(ours, 65536).decode()
    assert "% measuring" in drawn
    assert "measuring" not in drawn.rsplit("\r\x1b[K", 1)[1]
    assert b"images/s" in done.stdout
    assert b"\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("train resnet05", "did you mean 'resnet50'"),
        ("trian resnet50", "did you mean 'train'"),
        ("data chek x", "did you mean 'check'"),
        ("train resnet50 --bacth 4", "did you mean --batch"),
        ("train resnet50 --engine tunned", "did you mean 'tuned'"),
        ("train resnet50 --data sampel", "did you mean 'sample'"),
        ("train", "needs MODEL"),
        ("train resnet50 --batch", "--batch needs a value"),
        ("train resnet50 --batch 4 8", "'8'"),
        ("train resnet50 --batch 4 --batch 8", "one list"),
        ("train resnet50 --batch 0", "whole number from 1"),
        ("train resnet50 --batch -4", "whole number from 1"),
        ("train resnet50 --batch 4,", "whole number from 1"),
        ("train resnet50 --steps 5 --duration 5s", "give one of them"),
        ("train resnet50 --learning-rate nan", "--learning-rate"),
        ("train resnet50 --epochs 1", "no epochs"),
        ("train resnet50 --cache cold", "needs real data"),
        ("train resnet50 --data /no/such/data", "/no/such/data"),
        ("train resnet50 --data .", "looked for TFRecord"),
        ("train resnet50 --weights /no/such/file", "/no/such/file"),
        ("train resnet50 --out /proc/results", "--out"),
        ("train resnet50 --interface nosuch0", "choose from"),
    ],
)
def test_mistakes_are_named_before_anything_runs(command, expected):
    done = gradmark(*command.split(), code=2)
    assert expected in done.stderr
    assert not done.stdout
    assert not list(Path().iterdir())
