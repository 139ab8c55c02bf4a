"""Peaks, profiles and estimates, on the CPU."""

import json
from pathlib import Path

import pytest
from support.machine import TINY, gradmark, result, results


def test_probe_measures_the_peaks():
    got = result("probe")
    peaks = {peak["name"]: peak["measured"] for peak in got["peaks"]}
    assert {"fp32", "int8", "memory"} <= peaks.keys() <= {"fp32", "bf16", "int8", "memory"}
    assert got["throughput"]["value"] == pytest.approx(peaks["fp32"])
    assert "GB/s" in gradmark("report", "gradmark-results").stdout


@pytest.mark.parametrize("mode", ["train", "infer"])
@pytest.mark.parametrize("engine", ["tuned", "torch"])
def test_a_profile_accounts_for_all_the_work_and_leaves_a_trace(engine, mode):
    text = gradmark(mode, *TINY, "--engine", engine, "--steps", 2, "--profile", "--out", "out").stdout
    assert "compute-bound layers" in text
    got = result("report", "out")
    assert got["peak"]["share"] == pytest.approx(got["flops_per_second"] / got["peak"]["flops_per_second"])
    profile = got["profile"]
    layers = profile["layers"]
    assert sum(layer["flops"] for layer in layers) == 4 * got["model"]["flops_per_sample"]
    assert profile["arithmetic_share"] + profile["memory_share"] == pytest.approx(1)
    order = ["forward", "backward", "update"]
    assert [layer["phase"] for layer in layers] == sorted((layer["phase"] for layer in layers), key=order.index)
    assert {layer["bound"] for layer in layers if layer["flops"] == 0} == {"memory"}
    (trace,) = Path("out").glob("*.trace.json")
    events = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    assert len(events) == len(layers)
    assert events[-1]["ts"] + events[-1]["dur"] == pytest.approx(1e6 * profile["seconds"])


def test_ranks_are_profiled_together():
    layers = result("train", *TINY, "--ranks", 2, "--steps", 1, "--profile")["profile"]["layers"]
    assert [layer["bound"] for layer in layers if layer["phase"] == "exchange"] == ["network"]


@pytest.mark.parametrize(
    ("model", "batch"),
    [
        ("resnet18", 8),
        pytest.param("resnet50", 48, marks=pytest.mark.full),
        pytest.param("resnet152", 4, marks=pytest.mark.full),
    ],
)
@pytest.mark.parametrize("mode", ["train", "infer"])
def test_the_memory_estimate_is_within_a_fifth_of_the_peak(mode, model, batch):
    for got in results(mode, model, "--batch", batch, "--engine", "tuned,torch", "--warmup", 1, "--steps", 2):
        assert got["memory"]["estimated_bytes"] == pytest.approx(got["memory"]["peak_bytes"], rel=0.2), got["case"]


def test_what_fits_is_told_for_any_spelling_of_a_profile():
    def fits(profile):
        listed = results("models", "--fit", profile, "--batch", 256, "--precision", "fp16")
        return {model["name"]: (model["train"]["fits"], model["infer"]["fits"]) for model in listed}

    assert fits("2g.10gb") == fits("grid_a100-2-10c") == fits("grid_a100_2-10c")
    assert (fits("2g.10gb")["resnet50"], fits("T4")["resnet50"], fits("T4")["resnet152"]) == (
        (False, True),
        (True, True),
        (False, True),
    )
    assert "24GB" in gradmark("models", "--fit", "T5", code=2).stderr
