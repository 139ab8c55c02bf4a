"""The server in gradmark's own worker, on the CPU."""

import json
from pathlib import Path

import pytest
from support.folders import with_config
from support.machine import gradmark, result, results

LENGTHS = ("--prompt-tokens", "20-40", "--new-tokens", "8-24", "--threads", 1)


def serve(*options, **more):
    return result("infer", with_config("m"), *LENGTHS, *options, **more)


def test_users_get_every_token_and_every_figure():
    got = serve("--scenario", "server", "--concurrency", 4, "--requests", 40, "--prefill-chunk", 16, "--price", 1)
    generation, batching = got["generation"], got["batching"]
    assert (got["case"]["engine"], got["case"]["batch"], generation["requests"], generation["failed"]) == (
        "tuned",
        4,
        40,
        0,
    )
    assert 40 * 12 < generation["new_tokens"] == got["samples"] < 40 * 20
    assert 40 * 25 < generation["prompt_tokens"] < 40 * 35
    assert got["throughput"]["value"] == pytest.approx(generation["new_tokens"] / got["seconds"])
    assert generation["first_token_ms"]["p50"] < generation["request_ms"]["p50"] == got["latency_ms"]["p50"]
    assert generation["send_lag_ms"]["p50"] is None
    peak = got["peak"]["memory_bytes_per_second"]
    assert batching["bandwidth_share"] == pytest.approx(batching["decode_bytes_per_second"] / peak)
    assert (batching["cache_tokens"], batching["weight_bytes"]) == (
        4 * 64,
        pytest.approx(4 * got["model"]["parameters"], rel=0.02),
    )
    assert got["arithmetic_error"] < 1e-5
    assert got["bottleneck"]["why"]
    assert got["quantization"]["perplexity"] is None


def test_a_full_cache_makes_requests_wait_and_one_that_can_never_fit_is_refused():
    roomy = serve("--concurrency", 8, "--requests", 80)
    page = roomy["batching"]["cache_bytes"] * 16 // roomy["batching"]["cache_tokens"]
    tight, none = results(
        "infer", "m", *LENGTHS, "--concurrency", 8, "--requests", 80, "--kv-cache", f"{4 * page},{4 * page - 1}"
    )
    assert (roomy["batching"]["cache_full_share"], tight["bottleneck"]["kind"]) == (0, "kv-cache")
    assert (tight["generation"]["failed"], tight["samples"]) == (0, roomy["samples"])
    assert tight["serving"]["mean_batch"] <= 2
    assert none["status"] == "does_not_fit"
    assert "a request of 64 tokens needs" in none["reasons"][0]


def test_a_rate_far_too_high_ends_by_itself():
    got = serve("--rate", "1e6", "--requests", 50_000, "--request-timeout", "200ms", "--batch", 2)
    (failures,) = got["generation"]["failures"]
    assert (failures["cause"], got["serving"]["trials"][0]["passed"]) == ("timeout", False)
    assert 25_000 < failures["count"] < 50_000
    assert "unanswered at once; lower --rate" in serve("--rate", "1e9", code=1)["reasons"][0]


def test_the_search_reports_its_best_trial():
    got = serve("--ttft-limit", "5s", "--tpot-limit", "1s", "--requests", 300, "--batch", 4)
    passed = [trial for trial in got["serving"]["trials"] if trial["passed"]]
    assert got["serving"]["rate"] == passed[-1]["served_rate"] == got["generation"]["goodput"]
    assert passed[-1]["rate"] == max(trial["rate"] for trial in passed) < got["serving"]["capacity"]
    assert got["generation"]["tpot_ms"]["p99"] == passed[-1]["tpot_p99_ms"]
    own = {one["metric"]: (one["low"], one["high"]) for one in passed[-1]["intervals"]}
    assert own["tokens_per_second"] == pytest.approx((got["throughput"]["low"], got["throughput"]["high"]))
    (tpot,) = (one for one in got["generation"]["intervals"] if one["metric"] == "generation.tpot_ms.p99")
    assert own["tpot_p99_ms"] == (tpot["low"], tpot["high"])
    assert all(trial["intervals"] for trial in passed)


def test_quantised_weights_are_smaller_and_int8_products_imply_them():
    found = results("infer", with_config("m"), *LENGTHS, "--requests", 2, "--quantize", "int8,int4")
    integers = serve("--scenario", "server", "--requests", 2, "--precision", "int8")
    assert [got["case"]["precision"] for got in found] == ["fp32", "fp32"]
    assert found[0]["batching"]["weight_bytes"] == pytest.approx(found[0]["model"]["parameters"] * 34 / 32, rel=0.02)
    assert found[1]["batching"]["weight_bytes"] < found[0]["batching"]["weight_bytes"]
    assert (integers["status"], integers["case"]["quantize"]) == ("valid", "int8")


def test_what_cannot_be_served_says_why():
    assert "no continuous batching" in serve("--rate", 1, "--engine", "torch", code=1)["reasons"][0]
    assert "one process on one device" in serve("--rate", 1, "--ranks", 2, code=1)["reasons"][0]
    assert (
        "is for the server scenario" in gradmark("infer", "gpt2", "--scenario", "offline", "--rate", 1, code=2).stderr
    )
    assert "takes at most 1024 tokens" in gradmark("infer", "gpt2", "--prompt-tokens", "10-1000", code=2).stderr
    huge = result("infer", with_config("huge", num_hidden_layers=500, hidden_size=16384), "--rate", 1, code=1)
    assert huge["status"] == "does_not_fit"


def test_rounds_of_equal_prompts_stay_the_default():
    got = result("infer", with_config("m"), "--concurrency", 2, "--prompt-tokens", 4, "--new-tokens", 2, "--steps", 2)
    assert (got["case"]["engine"], got["case"]["scenario"], got["generation"]["requests"]) == ("torch", None, None)


def test_compare_pairs_equal_loads_and_the_report_gives_a_command_that_runs():
    for out in ("a", "b"):
        gradmark(
            "infer", with_config("m"), *LENGTHS, "--concurrency", "1,2", "--batch", 4, "--requests", 4, "--out", out
        )
    pairs = json.loads(gradmark("compare", "a", "b", "--format", "json", "--table", "all").stdout)["tables"]["ratios"]
    assert ["1 user" in pairs[0]["case"], "2 users" in pairs[1]["case"], len(pairs)] == [True, True, 2]
    rows = json.loads(gradmark("report", "a", "--format", "json", "--table", "results").stdout)["tables"]["results"]
    again = result(*rows[1]["command"].split()[1:])
    assert again["case"] == json.loads(max(Path("a").glob("*.json")).read_text())["case"]
