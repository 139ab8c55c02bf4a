"""The commands on a real GPU, under ./check --gpu. Otherwise they run on the stand-in, at smaller sizes."""

import json
import statistics
from pathlib import Path

import numpy as np
import pytest
from machines import STAND_IN, machine
from PIL import Image
from support.machine import DEVICE, gradmark, result, results

pytestmark = [
    pytest.mark.full,
    pytest.mark.device,
    pytest.mark.skipif(DEVICE == "cpu", reason="these are about GPUs"),
]
IS_REAL = DEVICE == "cuda"
H100 = {"name": "NVIDIA H100 80GB HBM3", "uuid": "GPU-10000000", "capability": 90, "memory_mib": 81559}
READINGS = {"used_mib": 900, "percent": 99, "watts": 500, "celsius": 60, "sm_mhz": 1980, "reasons": 0}
# The stand-in does half precision in plain loops.
USUAL = [] if IS_REAL else ["--precision", "fp32"]
SMALL = ["resnet18", "--image-size", 32, "--batch", 4, *USUAL]
BRIEFLY = ["--warmup", 1, "--steps", 3]


def real_or(real, rehearsed):
    return (real if IS_REAL else rehearsed).split()


@pytest.fixture
def gpu():
    return {} if IS_REAL else {"program": STAND_IN, "env": machine(H100 | READINGS)}


@pytest.fixture
def small_gpu(gpu):
    return gpu if IS_REAL else gpu | {"env": gpu["env"] | {"STAND_IN_MEMORY": "30000000"}}


def assert_valid(*found):
    assert found
    for got in found:
        assert (got["status"], got["reasons"]) == ("valid", [])
        assert got["machine"]["gpu"]["name"]
        assert (got["software"]["cuda"] != "a stand-in") == IS_REAL
        assert got["throughput"]["value"] > 0


def test_doctor_lists_the_gpu(gpu):
    assert "GPU-" in gradmark("doctor", **gpu).stdout


def test_selftest_passes(gpu):
    checks = [check for check in results("selftest", **gpu)["checks"] if check["device"].startswith(("GPU-", "MIG-"))]
    assert [check for check in checks if check["passed"] is False] == []
    assert sum(check["passed"] is True for check in checks) >= 8


@pytest.mark.parametrize("mode", ["train", "infer"])
def test_only_tuned_is_a_cuda_graph_and_synthetic_input_stays_on_the_gpu(gpu, mode):
    plain, tuned = results(mode, *SMALL, *BRIEFLY, "--engine", "torch,tuned", **gpu)
    assert_valid(plain, tuned)
    assert [(got["queue"]["captured"], got["input"]["on_device"]) for got in (plain, tuned)] == [
        (False, True),
        (True, True),
    ]
    assert all(got["memory"]["device_peak_bytes"] > 2 * got["model"]["parameters"] for got in (plain, tuned))
    if mode == "train":
        assert tuned["steps"][0]["loss"] == pytest.approx(plain["steps"][0]["loss"], rel=0.1)


def test_loss_scaling_settles_and_the_model_learns(gpu):
    work = ("mnist-mlp", "--batch", 16, "--precision", "fp16", "--warmup", 10, "--steps", 10)
    for got in results("train", *work, "--engine", "torch,tuned", **gpu):
        assert_valid(got)
        assert got["loss_scaling"]["skipped_steps"] < 5
        assert 1 <= got["loss_scaling"]["scale"] <= 65536


@pytest.mark.parametrize("model", ["gnmt", "tacotron2", "waveglow"])
def test_a_model_with_loops_runs_whole(gpu, model):
    assert_valid(
        result("train", model, "--batch", 2, "--sequence-length", 16, *USUAL, "--warmup", 0, "--steps", 2, **gpu)
    )


def test_generation_times_its_tokens(gpu):
    work = real_or("gpt2,llama-135m --prompt-tokens 64 --new-tokens 16", "gpt2 --prompt-tokens 4 --new-tokens 3")
    for got in results("infer", *work, "--concurrency", 2, *USUAL, *BRIEFLY, **gpu):
        assert_valid(got)
        assert got["generation"]["first_token_mean_ms"] > 0
        assert got["generation"]["inter_token_mean_ms"] > 0


def test_a_request_is_copied_from_the_host_and_the_server_keeps_its_limit(gpu):
    work = ("infer", "mnist-mlp", "--engine", "tuned", *USUAL)
    served = result(*work, "--scenario", "server", "--latency-limit", "500ms", "--batch", 4, "--duration", "1s", **gpu)
    single = result(*work, "--scenario", "single-stream", "--steps", 20, **gpu)
    assert_valid(served, single)
    assert served["latency_ms"]["p50"] <= 500
    assert (served["input"]["on_device"], single["input"]["on_device"]) == (False, False)


def test_two_tenants_share_the_gpu(gpu):
    tenants = [word for mode in ("train", "infer") for word in ("--tenant", f"{mode} mnist-mlp --device cuda:0")]
    found = results("share", *tenants, "--batch", 8, *USUAL, *BRIEFLY, **gpu)
    assert_valid(*found)
    assert [got["case"]["phase"] for got in found] == ["alone", "alone", "together", "together"]


def test_the_profile_has_every_phase(gpu):
    for got in results("train", *SMALL, *BRIEFLY, "--engine", "torch,tuned", "--profile", **gpu):
        assert_valid(got)
        layers = got["profile"]["layers"]
        assert {layer["phase"] for layer in layers} == {"forward", "backward", "update"}
        assert all(layer["seconds"] > 0 for layer in layers if layer["kind"] == "conv")


@pytest.mark.parametrize("wire", ["fp32", "bf16"])
def test_nccl_exchanges_gradients_with_one_rank(gpu, wire):
    if not IS_REAL:
        # Neither NCCL nor Gloo takes the stand-in's tensors.
        gpu["env"]["CUDA_VISIBLE_DEVICES"] = ""
    transport, *where = real_or("nccl", "gloo --device cpu")
    exchange = ("--sync", "always", "--collectives", transport, "--gradient-precision", wire, *where)
    got = result("train", *SMALL, *BRIEFLY, *exchange, **gpu)
    assert got["status"] == "valid"
    assert got["communication"]["transport"].startswith(transport)
    each = 4 if wire == "fp32" else 2
    assert got["communication"]["bytes_per_step"] == pytest.approx(each * got["model"]["parameters"], rel=0.01)


def test_onnx_runtime_without_its_cuda_provider_is_unsupported(gpu):
    got = result("infer", "mnist-mlp", "--engine", "onnxruntime", *BRIEFLY, code=1, **gpu)
    assert got["status"] == "unsupported"
    assert "CUDA" in got["reasons"][0]


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        (
            "tf_cnn_benchmarks --model=lenet --batch_size=8 --num_warmup_batches=1 --num_batches=3 --xla",
            "total images/sec",
        ),
        (
            "nvidia --synthetic_data_size=32 --batch_size=4 --warmup_steps=1 --num_iter=3 --results_dir=.",
            "train_throughput",
        ),
        ("lambda box resnet50_fp32 100 --batch 2 --image-size 32 --warmup 1 --steps 2", "PyTorch_resnet50_FP32"),
    ],
    ids=["tf_cnn_benchmarks", "nvidia", "lambda"],
)
def test_a_replaced_tool_runs(gpu, command, printed):
    done = gradmark(*command.split(), **gpu)
    assert printed in done.stdout + done.stderr
    saved = [json.loads(file.read_text()) for file in Path().rglob("001-*.json")]
    assert_valid(*saved)


@pytest.mark.alone
def test_the_large_llamas_run(gpu):
    trained = real_or("llama-1b --sequence-length 256", "llama-135m --sequence-length 4")
    served = real_or("llama-8b --prompt-tokens 64", "llama-135m --prompt-tokens 4")
    briefly = ("--batch", 1, *USUAL, "--warmup", 0, "--steps", 2)
    for got in (
        result("train", *trained, *briefly, **gpu),
        result("infer", *served, "--new-tokens", 2, *briefly, **gpu),
    ):
        if got["machine"]["gpu"]["memory_bytes"] > 1.2 * got["memory"]["device_estimated_bytes"]:
            assert_valid(got)
        else:
            assert got["status"] in ("valid", "does_not_fit")


@pytest.mark.alone
def test_running_out_of_memory_is_a_finding_and_the_next_case_runs(small_gpu):
    work = real_or("gpt2 --batch 4096,1", "mnist-mlp --batch 10000,1")
    too_large, fits = results("train", *work, *USUAL, "--warmup", 0, "--steps", 1, **small_gpu)
    assert too_large["status"] == "does_not_fit"
    assert "ran out of memory" in too_large["reasons"][0]
    assert_valid(fits)


@pytest.mark.alone
def test_the_largest_batch_fills_the_memory(small_gpu):
    got = result(
        "train", *real_or("gpt2", "mnist-mlp"), "--batch", "max", *USUAL, "--warmup", 1, "--steps", 2, **small_gpu
    )
    assert_valid(got)
    assert got["memory"]["device_peak_bytes"] > 0.75 * (got["machine"]["gpu"]["memory_bytes"] if IS_REAL else 30e6)


@pytest.mark.alone
def test_probe_is_near_the_data_sheet(small_gpu):
    got = result("probe", **small_gpu)
    assert_valid(got)
    assert {"fp32", "fp16", "memory", "host to device"} <= {peak["name"] for peak in got["peaks"]}
    # A slip of units, or a timer that missed the work, is far outside this.
    for peak in got["peaks"]:
        if IS_REAL and peak["data_sheet"]:
            assert 0.3 < peak["measured"] / peak["data_sheet"] < 1.2, peak


@pytest.mark.alone
def test_acceptance_checks_a_healthy_gpu_and_refuses_a_wrong_order(small_gpu):
    stages = "health,peaks,memory,links,corruption"
    printed = gradmark(
        "suite", "accept", "--expect", "1xP100", "--only", stages, "--duration", "30s", code=1, **small_gpu
    ).stdout
    failed = {line.split("  ")[1] for line in printed.splitlines() if "FAILED" in line}
    # A stand-in is as slow as the CPU.
    assert failed == ({"inventory"} if IS_REAL else {"inventory", "peaks"}), printed
    assert all(words in printed for words in ("not 1x P100", "read back right", "were bitwise identical"))


@pytest.mark.alone
def test_nvml_sees_a_busy_gpu(gpu):
    work = real_or("bert-base --batch 32", "mnist-mlp --batch 4")
    got = result("train", *work, *USUAL, "--warmup", 3, "--duration", "3s", **gpu)
    assert_valid(got)
    assert got["software"]["nvidia_driver"]
    telemetry = got["telemetry"]
    assert 50 < telemetry["gpu_percent"] <= 100
    assert 20 < telemetry["gpu_watts"] < 1500
    assert 15 < telemetry["gpu_celsius"] < 100
    assert telemetry["gpu_sm_mhz"] > 300
    assert telemetry["gpu_memory_bytes"] >= got["memory"]["device_peak_bytes"] / 2
    # The device's clock and the host's agree.
    window = sum(sample["seconds"] for sample in telemetry["series"] if sample["in_window"])
    assert got["seconds"] == pytest.approx(window, rel=0.1)


@pytest.mark.alone
@pytest.mark.parametrize("decoder", real_or("cpu gpu", "cpu"))
def test_resnet50_learns_from_real_jpegs(gpu, decoder):
    work = real_or("resnet50 --batch 128 --steps 60", "resnet18 --image-size 32 --batch 8 --steps 30 --precision fp32")
    got = result("train", *work, "--engine", "tuned", "--data", "sample", "--decoder", decoder, "--warmup", 0, **gpu)
    assert_valid(got)
    assert (got["queue"]["captured"], got["input"]["on_device"]) == (True, False)
    assert got["input"]["decoded_on_gpu"] == (1 if decoder == "gpu" else None)
    losses = [step["loss"] for step in got["steps"]]
    assert statistics.mean(losses[-10:]) < statistics.mean(losses[:3])
    if got["time_share"]["input"] > 0.2:
        assert got["bottleneck"]["kind"] == "decode"
    elif got["time_share"]["input"] < 0.02:
        assert got["bottleneck"]["kind"] in ("compute", "host", "memory")


def test_the_loss_follows_torchs(gpu):
    work = real_or("resnet50 --batch 64 --steps 50", "resnet18 --image-size 64 --batch 8 --steps 10 --precision fp32")
    found = results("train", *work, "--engine", "torch,tuned", "--data", "sample", "--warmup", 0, **gpu)
    assert_valid(*found)
    plain, tuned = ([step["loss"] for step in got["steps"]] for got in found)
    assert tuned == pytest.approx(plain, rel=0.03)
    assert any("agrees with the torch engine's" in note for note in found[1]["notes"])


def test_a_small_network_learns_as_well_as_on_torch(gpu):
    """Each class is a direction of stripes, under noise."""
    random = np.random.default_rng(0)
    across, down = np.meshgrid(np.arange(32), np.arange(32))
    for split, count in (("train", 400), ("val", 100)):
        for number in range(count):
            angle = number % 4 * np.pi / 4
            stripes = np.sin(across * np.cos(angle) + down * np.sin(angle) + random.uniform(0, 7))
            pixels = 128 + 50 * stripes[..., None] + random.normal(0, 30, (32, 32, 3))
            (folder := Path("stripes", split, str(number % 4))).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")
    work = ("cifar10-cnn", "--data", "stripes", "--batch", 16, "--optimizer", "adam", "--learning-rate", 0.002, *USUAL)
    # Flips confuse the two diagonals.
    found = results("train", *work, "--until-accuracy", 0.7, "--steps", 300, "--engine", "torch,tuned", **gpu)
    assert_valid(*found)
    plain, tuned = (got["learning"]["scorings"][-1]["step"] for got in found)
    assert tuned <= 2 * plain


def test_int8_runs_and_says_what_it_covers(gpu):
    got = result(
        "infer",
        "resnet18",
        "--image-size",
        64,
        "--batch",
        4,
        *BRIEFLY,
        "--engine",
        "tuned",
        "--precision",
        "int8",
        **gpu,
    )
    assert_valid(got)
    assert any(note.startswith("int8 was calibrated") for note in got["notes"])
