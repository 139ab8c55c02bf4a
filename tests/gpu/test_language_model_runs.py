"""Language models on a real GPU, under ./check --gpu. Otherwise they run on the stand-in."""

import pytest
from machines import STAND_IN, machine
from support.folders import with_config
from support.machine import DEVICE, result, results

pytestmark = [pytest.mark.device, pytest.mark.skipif(DEVICE == "cpu", reason="these are about GPUs")]
H100 = {"name": "NVIDIA H100 80GB HBM3", "uuid": "GPU-10000000", "capability": 90, "memory_mib": 81559, "used_mib": 1}
SHORT = ("--batch", 2, "--sequence-length", 16, "--warmup", 0)


def gpu():
    return {} if DEVICE == "cuda" else {"program": STAND_IN, "env": machine(H100)}


def in_fp8(*work):
    found = results(*work, **gpu())
    if any("fp8 needs compute capability" in reason for got in found for reason in got["reasons"]):
        pytest.skip("this GPU has no fp8")
    assert [got["status"] for got in found] == ["valid"] * len(found), [got["reasons"] for got in found]
    return found


@pytest.mark.parametrize("engine", ["torch", "tuned"])
def test_fp8_trains_as_bf16_does(engine):
    """The labels are noise. engines/device/transformers_test.cpp follows a loss that falls."""
    work = ("train", with_config("m", hidden_size=256, num_hidden_layers=1, tie_word_embeddings=True), *SHORT)
    usual, narrow = in_fp8(
        *work, "--steps", 12, "--learning-rate", 0.003, "--engine", engine, "--precision", "bf16,fp8"
    )
    losses = [[step["loss"] for step in got["steps"]] for got in (usual, narrow)]
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    assert losses[1] != losses[0]
    assert any(note.startswith("fp8 does 9") for note in narrow["notes"])
    assert narrow["peak"]["source"].endswith(", in bf16")
    assert any("agrees with the torch engine's" in note for note in narrow["notes"]) == (engine == "tuned")


def test_the_check_of_a_step_is_in_fp8_where_four_sequences_would_not_be():
    work = (
        "--batch",
        8,
        "--sequence-length",
        2,
        "--warmup",
        0,
        "--steps",
        1,
        "--engine",
        "tuned",
        "--precision",
        "fp8",
    )
    (got,) = in_fp8("train", with_config("m"), *work)
    assert any("a step at batch 8 agrees" in note for note in got["notes"])


def test_fp8_generates_and_is_refused_where_it_would_do_nothing():
    work = ("--precision", "bf16,fp8", "--warmup", 0, "--steps", 1)
    in_fp8("infer", with_config("m"), "--prompt-tokens", 5, "--new-tokens", 2, *work)
    _, refused = results("train", "mnist-mlp", "--batch", 2, *work, **gpu())
    assert refused["status"] == "unsupported"
    assert "fp8 is for a transformer's linear layers" in refused["reasons"][0]


@pytest.mark.parametrize("shard", ["optimizer", "full"])
def test_shards_go_through_the_library_with_one_rank(shard):
    library = "nccl" if DEVICE == "cuda" else "gloo"
    work = ("train", with_config("m"), *SHORT, "--steps", 4, "--learning-rate", 0.01, "--precision", "fp32")
    plain = result(*work, **gpu())
    got = result(
        *work, "--sync", "always", "--collectives", library, "--shard", shard, "--recompute", "--profile", **gpu()
    )
    assert [s["loss"] for s in got["steps"]] == pytest.approx([s["loss"] for s in plain["steps"]], rel=1e-4)
    assert {bucket["operation"] for bucket in got["communication"]["buckets"]} == {"all-gather", "reduce-scatter"}
    assert "exchange" in {layer["kind"] for layer in got["profile"]["layers"]}


def test_experts_run_on_torch_alone():
    folder = with_config("m", model_type="mixtral", num_key_value_heads=2, num_local_experts=4, num_experts_per_tok=2)
    plain, tuned = results("train", folder, *SHORT, "--steps", 2, "--engine", "torch,tuned", **gpu())
    assert (plain["status"], tuned["status"]) == ("valid", "unsupported")
    assert plain["experts"]["imbalance"] >= 1


SERVED = ("--prompt-tokens", "5-20", "--new-tokens", "3-6", "--concurrency", 3, "--requests", 6, "--warmup", 1)


def test_a_server_replays_its_decode_steps_and_checks_its_logits():
    folder = with_config("m", num_key_value_heads=2)
    work = ("infer", folder, *SERVED, "--prefill-chunk", 8)
    for got in results(*work, "--engine", "tuned", "--quantize", "int8,int4", **gpu()):
        assert (got["status"], got["queue"]["captured"], got["generation"]["failed"]) == ("valid", True, 0)
        assert 0 < got["arithmetic_error"] < 0.02
        assert got["batching"]["bandwidth_share"] > 0
    assert "add --engine tuned" in result(*work, code=1, **gpu())["reasons"][0]


@pytest.mark.skipif(DEVICE != "stand-in", reason="only the stand-in can break a kernel")
@pytest.mark.parametrize(
    "kernel", ["argmax", "cache_tokens", "dequantize", "matrix_vector", "merge_attention", "paged_attention"]
)
def test_a_server_with_a_broken_kernel_gives_no_figure(kernel):
    work = (
        "infer",
        with_config("m", hidden_size=128, num_attention_heads=1),
        "--engine",
        "tuned",
        "--quantize",
        "int8",
    )
    few = ("--prompt-tokens", 2, "--new-tokens", 1, "--requests", 1, "--warmup", 0)
    got = result(*work, *few, program=STAND_IN, env=machine(H100) | {"STAND_IN_BROKEN": kernel}, code=1)
    assert (got["status"], got["throughput"]) == ("invalid", None)


def test_a_gpu_serves_no_experts():
    folder = with_config("m", model_type="mixtral", num_key_value_heads=2, num_local_experts=4, num_experts_per_tok=2)
    got = result("infer", folder, *SERVED, "--engine", "tuned", code=1, **gpu())
    assert (got["status"], "cannot serve a mixture of experts" in got["reasons"][0]) == ("unsupported", True)
