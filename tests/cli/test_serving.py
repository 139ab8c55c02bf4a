"""Scenarios, generation, learning to an accuracy, and ONNX files."""

import json
from pathlib import Path

import pytest
from support.machine import gradmark, need, needs_two_cores, result, results
from support.onnx import onnx_model

FASHION = Path("/usr/share/datasets/fashion-mnist")
SHORT = ("--steps", 3, "--warmup", 1)


@pytest.fixture
def llama(tmp_path):
    sizes = {
        "vocab_size": 99,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
    }
    (tmp_path / "config.json").write_text(json.dumps(sizes), encoding="utf-8-sig")
    return "llama", "--config", tmp_path / "config.json"


def test_generation_counts_new_tokens_and_times_each(llama):
    for got, concurrency in zip(
        results(
            "infer",
            *llama,
            "--prompt-tokens",
            9,
            "--new-tokens",
            70,
            "--concurrency",
            "1,8",
            "--steps",
            5,
            "--warmup",
            1,
        ),
        (1, 8),
        strict=True,
    ):
        times = got["generation"]
        assert (got["case"]["concurrency"], got["samples"], got["throughput"]["unit"]) == (
            concurrency,
            5 * concurrency * 70,
            "tokens/s",
        )
        assert times["first_token_ms"]["p50"] > 0
        assert times["first_token_ms"]["p99"] is None
        assert times["inter_token_ms"]["p99"] >= times["inter_token_ms"]["p50"] > 0
        assert 5 * (times["first_token_mean_ms"] + 69 * times["inter_token_mean_ms"]) <= 1000 * got["seconds"]


def test_units_are_counted_and_auto_says_why_it_takes_torch(llama):
    got = result("train", *llama, "--sequence-length", 12, "--batch", 2, "--lora", 2, "--recompute", *SHORT)
    assert (got["samples"], got["case"]["engine"], got["case"]["optimizer"]) == (3 * 2 * 12, "torch", "adamw")
    assert "the tuned engine cannot shard, accumulate or recompute" in got["notes"][0]
    assert got["model"]["trained_parameters"] == 2 * 4 * 2 * 2 * 32


def test_lora_fits_llama_8b_on_one_large_gpu():
    def fits(*more):
        listed = results("models", "--fit", "80GB", "--batch", 1, *more)
        return next(model["train"]["fits"] for model in listed if model["name"] == "llama-8b")

    assert (fits(), fits("--lora", 16)) == (False, True)


def test_a_server_keeps_its_limit_with_the_queue_counted():
    offline, single = results(
        "infer", "mnist-mlp", "--scenario", "offline,single-stream", "--threads", 1, "--steps", 30, "--warmup", 1
    )
    assert (offline["case"]["batch"], single["case"]["batch"]) == (128, 1)
    got = result(
        "infer",
        "mnist-mlp",
        "--scenario",
        "server",
        "--latency-limit",
        "500ms",
        "--threads",
        1,
        "--steps",
        600,
        "--batch",
        8,
    )
    trials = got["serving"]["trials"]
    best = max((trial for trial in trials if trial["passed"]), key=lambda trial: trial["rate"])
    assert got["serving"]["rate"] == best["served_rate"] == pytest.approx(got["throughput"]["value"])
    assert got["samples"] == 600
    assert got["throughput"]["value"] < best["rate"]
    assert 1 < got["serving"]["mean_batch"] <= 8
    assert got["latency_ms"]["p50"] < got["latency_ms"]["p99"] <= 500

    missed = result("infer", "mnist-mlp", "--scenario", "server", "--latency-limit", "0.001ms", "--batch", 2, code=1)
    assert (missed["status"], missed["throughput"]) == ("invalid", None)
    assert "raise --latency-limit" in missed["reasons"][0]


@pytest.mark.parametrize(
    ("model", "more"),
    [
        ("mnist-mlp", ("--engine", "tuned")),
        pytest.param("mnist-mlp", ("--engine", "torch", "--ranks", 2), marks=[pytest.mark.full, needs_two_cores]),
        pytest.param("mnist-cnn", ("--engine", "tuned,torch"), marks=pytest.mark.full),
    ],
)
def test_fashion_mnist_is_learned(model, more):
    need(FASHION.is_dir(), "Debian's dataset-fashion-mnist is not installed")
    for got in results("train", model, "--data", FASHION, "--until-accuracy", 0.85, *more):
        learning = got["learning"]
        assert learning["held_out"] == 10000
        assert got["accuracy"]["top1"] == learning["scorings"][-1]["top1"] >= 0.85 > learning["scorings"][-2]["top1"]
        assert learning["seconds_to_accuracy"] == pytest.approx(got["seconds"], rel=0.05)
        assert got["window"]["warmup_steps"] == 0


def test_an_accuracy_that_is_missed_gives_no_figure(shards):
    need(FASHION.is_dir(), "Debian's dataset-fashion-mnist is not installed")
    got = result("train", "mnist-mlp", "--data", FASHION, "--until-accuracy", 0.99, "--steps", 5, code=1)
    assert (got["status"], got["learning"]["seconds_to_accuracy"]) == ("invalid", None)
    assert "in 5 steps, and not 99.0%" in got["reasons"][0]
    refused = gradmark("train", "lenet", "--data", shards / "train-00000*", "--until-accuracy", 0.5, code=2)
    assert "held out" in refused.stderr


def test_saved_weights_go_on_from_where_training_ended(shards):
    run = (
        "lenet",
        "--classes",
        10,
        "--data",
        shards,
        "--split",
        "train",
        "--preprocessing",
        "tf_cnn_benchmarks",
        "--warmup",
        0,
    )
    first = result("train", *run, "--steps", 20, "--save", "w.safetensors", "--distortions", "--training-accuracy")
    assert all(0 <= step["top1"] <= step["top5"] <= 1 for step in first["steps"])
    again = result("train", *run, "--steps", 1, "--weights", "w.safetensors", "--distortions")
    assert again["steps"][0]["loss"] < first["steps"][0]["loss"]


def write_onnx(file, operator, shape):
    Path(file).write_bytes(onnx_model(operator, shape))
    return file


def test_an_onnx_file_takes_its_open_sizes_from_the_options():
    file = write_onnx("m.onnx", "MatMul", ["batch", "length", 4])
    for got, batch in zip(results("infer", file, "--batch", "1,5", "--shape", "length=7", *SHORT), (1, 5), strict=True):
        assert (got["case"]["engine"], got["samples"], got["model"]["parameters"]) == ("onnxruntime", 3 * batch, 12)
        assert got["model"]["flops_per_sample"] is got["flops_per_second"] is None
    assert result("infer", file, "--shape", "x=6x7x4", *SHORT)["case"]["batch"] == 6
    assert "x [batch, length, 4]" in gradmark("infer", file, code=2).stderr
    assert "--shape x=7x5 fits no input" in gradmark("infer", file, "--shape", "x=7x5", code=2).stderr
    assert "fixed at batch 2" in gradmark("infer", write_onnx("f.onnx", "MatMul", [2, 4]), "--batch", 3, code=2).stderr


def test_a_bad_onnx_file_or_operator_is_named():
    got = result("infer", write_onnx("m.onnx", "Conjure", ["batch", 4]), code=1)
    assert got["status"] == "unsupported"
    assert "Conjure" in got["reasons"][0]
    for content in (b"", b"version 1\n", Path("m.onnx").read_bytes()[:40]):
        Path("bad.onnx").write_bytes(content)
        assert "bad.onnx is not an ONNX model" in gradmark("infer", "bad.onnx", code=2).stderr


def test_one_sweep_compares_three_engines():
    got = results("infer", "lenet", "--engine", "tuned,torch,onnxruntime", *SHORT)
    assert [(r["case"]["engine"], r["status"]) for r in got] == [
        (e, "valid") for e in ("tuned", "torch", "onnxruntime")
    ]
    assert "onnxruntime" in got[2]["software"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("train bert-base --data sample", "synthetic input only"),
        ("train resnet18,bert-base --data sample", "synthetic input only"),
        ("train resnet18 --sequence-length 8", "takes no sequences"),
        ("train bert-base --sequence-length 513", "at most 512 tokens"),
        ("infer gpt2 --prompt-tokens 1000", "lower --prompt-tokens"),
        ("infer gpt2 --sequence-length 8", "--prompt-tokens and --new-tokens"),
        ("infer gpt2 --batch 2 --concurrency 3", "drop --batch"),
        ("train resnet18 --lora 4", "for language models"),
        ("train llama", "--config"),
        ("train waveglow --sequence-length 12", "multiple of 8"),
        ("infer lenet --scenario server", "--latency-limit"),
        ("infer lenet --scenario server --latency-limit 100", "100ms or 100s"),
        ("infer lenet --scenario single-stream --batch 8", "one request at a time"),
        ("train mnist-mlp --until-accuracy 0.8", "needs real data"),
        ("train mnist-mlp --until-accuracy 85", "0.85"),
        ("train lenet --save nowhere/w", "--save"),
    ],
)
def test_what_does_not_apply_is_refused(words, expected):
    assert expected in gradmark(*words.split(), code=2).stderr


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{", "not JSON"),
        ("[]", "not a JSON object"),
        ('{"model_type": "bert"}', "another architecture"),
        ('{"vocab_size": "9"}', "vocab_size must be"),
        ("{}", "has no vocab_size"),
    ],
)
def test_a_bad_config_is_named(text, expected):
    Path("config.json").write_text(text)
    assert expected in gradmark("train", "llama", "--config", "config.json", code=2).stderr
