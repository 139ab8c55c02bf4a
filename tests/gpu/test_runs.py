"""What the commands do on a GPU, shown on the stand-in device."""

import pytest
from machines import STAND_IN, machine
from support.machine import TINY, gradmark, result, results

GPU = {"name": "Tesla T4", "uuid": "GPU-10000000", "capability": 75, "memory_mib": 15360, "used_mib": 1}
SMALL = ("resnet18", "--image-size", 32, "--precision", "fp32", "--warmup", 0, "--steps", 1)
STAYS = "the synthetic input stays in the GPU's memory, so no step copies it from the host"


def on_gpu(gpu=GPU, **variables):
    return {
        "program": STAND_IN,
        "env": machine(gpu) | {f"STAND_IN_{key}": str(value) for key, value in variables.items()},
    }


def test_a_device_that_keeps_up_with_the_launches_gets_the_host_verdict():
    work = ("infer", *TINY, "--precision", "fp32", "--steps", 6)
    waiting = result(*work, **on_gpu())
    assert waiting["bottleneck"]["kind"] == "host"
    assert "--engine tuned" in waiting["bottleneck"]["remedy"]
    busy = result(*work, **on_gpu(OPERATION_SECONDS=0.004))
    assert (busy["bottleneck"]["kind"], busy["samples"], len(busy["steps"])) == ("compute", 24, 6)
    # The device's clock has the steps, though the host queued them in a fraction of that.
    assert min(step["seconds"] for step in busy["steps"]) > 0.004 * 60


def test_the_nearest_precision_blames_the_engine_where_the_gpu_has_int8():
    work = (
        "infer",
        "lenet",
        "--batch",
        2,
        "--steps",
        1,
        "--warmup",
        0,
        "--nearest-precision",
        "--precision",
        "int8,fp8",
    )
    notes = [got["notes"][0] for got in results(*work, **on_gpu())]
    assert notes == [
        f"{lacking}, so the precision is fp16" for lacking in ("the torch engine has no int8", "this GPU has no fp8")
    ]


def test_precisions_follow_the_gpu_and_early_overflows_are_only_counted():
    found = results(
        "train",
        "resnet18",
        "--image-size",
        32,
        "--batch",
        2,
        "--warmup",
        0,
        "--steps",
        2,
        "--precision",
        "amp,bf16,tf32",
        **on_gpu(),
    )
    assert [(got["case"]["precision"], got["status"]) for got in found] == [
        ("fp16", "valid"),
        ("bf16", "unsupported"),
        ("tf32", "unsupported"),
    ]
    assert (found[0]["loss_scaling"]["skipped_steps"], found[0]["loss_scaling"]["scale"]) == (2, 16384)
    assert result("infer", *TINY, "--steps", 1, **on_gpu(GPU | {"capability": 80}))["case"]["precision"] == "bf16"


def test_only_a_real_lack_of_memory_means_that_it_does_not_fit():
    # Far less than the estimate, which allows a gigabyte for CUDA itself.
    fits, too_large = results("infer", *SMALL, "--batch", "2,2000", **on_gpu(MEMORY=80_000_000))
    assert (fits["status"], too_large["status"]) == ("valid", "does_not_fit")
    assert fits["memory"]["device_peak_bytes"] < 80e6 < fits["memory"]["device_estimated_bytes"]
    assert "batch 2000 ran out of memory on Tesla T4" in too_large["reasons"][0]


def test_the_batch_is_found_by_trying():
    largest, lowered = results("infer", *SMALL, "--batch", "max,auto", **on_gpu(MEMORY=56_000_000))
    assert (largest["status"], lowered["status"], lowered["case"]["batch_rule"]) == ("valid", "valid", "lowered")
    assert lowered["case"]["batch"] <= largest["case"]["batch"] < 2 * lowered["case"]["batch"]
    assert largest["memory"]["device_peak_bytes"] > 0.93 * 56e6


def test_tuned_is_captured_and_can_be_profiled():
    got = result("train", *SMALL, "--batch", 4, "--engine", "tuned", "--profile", **on_gpu())
    assert got["queue"]["captured"]
    assert {layer["phase"] for layer in got["profile"]["layers"]} == {"forward", "backward", "update"}


def test_faulty_hardware_gives_no_figure_and_fails_the_selftest():
    got = result("infer", *SMALL, "--batch", 2, code=1, **on_gpu(FAULTY=1))
    assert (got["status"], got["throughput"]) == ("invalid", None)
    assert "gradmark selftest" in got["reasons"][0]
    checks = results("selftest", code=1, **on_gpu(FAULTY=1))["checks"]
    assert {check["device"] for check in checks if check["passed"] is False} == {"GPU-10000000"}


def test_selftest_covers_each_engine_precision_and_device():
    text = gradmark("selftest", **on_gpu(GPU | {"capability": 80})).stdout
    assert text.startswith("```")
    rows = [line.split()[:5] for line in text.splitlines()]
    for engine in ("torch", "tuned"):
        assert ["cpu", engine, "fp32", "train", "ok"] in rows
        for precision in ("fp32", "tf32", "bf16", "fp16"):
            assert all(["GPU-10000000", engine, precision, mode, "ok"] in rows for mode in ("train", "infer"))
    assert "2 ranks end with the same weights" in text
    assert "unavailable: utilisation" in text


def test_probe_sets_a_gpu_beside_its_data_sheet():
    peaks = {peak["name"]: peak for peak in result("probe", **on_gpu(MEMORY=50_000_000))["peaks"]}
    assert list(peaks) == ["fp32", "fp16", "memory", "host to device"]
    assert [peak["data_sheet"] for peak in peaks.values()] == pytest.approx([8.1e12, 65e12, 320e9, None])
    assert all(peak["measured"] > 0 for peak in peaks.values())


@pytest.mark.parametrize(
    "work",
    [
        "train mnist-cnn --batch 2 --precision fp16 --engine tuned,torch",
        "train imdb-bilstm --batch 2 --sequence-length 4 --precision fp16 --engine tuned,torch",
        "infer mnist-mlp --scenario single-stream,server --latency-limit 10s --engine tuned,torch",
        *(
            pytest.param(f"{mode} --batch 2", marks=pytest.mark.full)
            for mode in (
                # The stand-in is too slow to train these in fp16.
                "train gnmt,tacotron2,waveglow,bert-base,gpt2,llama-135m --sequence-length 8 --precision fp32",
                "train gpt2,llama-135m --lora 2 --sequence-length 4",
                "train ncf,char-lstm,vit-b16,googlenet,mobilenet-v2 --image-size 32",
                "infer gnmt,tacotron2,waveglow,bert-base --sequence-length 16",
                "infer gpt2,llama-135m --prompt-tokens 4 --new-tokens 3",
                "infer ncf,char-lstm,vit-b16,inception4,se-resnext101-32x4d --image-size 75",
            )
        ),
    ],
)
def test_other_models_and_scenarios_keep_their_tensors_on_the_device(work):
    found = results(*work.split(), "--steps", 2, "--warmup", 0, **on_gpu())
    assert [got["status"] for got in found] == ["valid"] * len(found)
    assert all(got["memory"]["device_peak_bytes"] > 0 for got in found)


def test_the_batch_and_the_precision_can_follow_the_gpu():
    got = result(
        "infer",
        "mnist-mlp",
        "--batch-for",
        "16GB=48 80GB=96",
        "--precision",
        "tf32",
        "--nearest-precision",
        "--steps",
        1,
        "--warmup",
        0,
        **on_gpu(),
    )
    assert (got["case"]["batch"], got["case"]["batch_rule"], got["case"]["precision"]) == (48, "usual", "fp32")
    assert got["notes"] == ["this GPU has no tf32, so the precision is fp32", STAYS]


def test_only_synthetic_batches_stay_on_the_gpu(shards):
    work = ("infer", *SMALL)
    for more, stays in [
        (("--batch", 2), True),
        (("--batch", 2, "--data", shards), False),
        (("--scenario", "single-stream"), False),
    ]:
        got = result(*work, *more, **on_gpu())
        assert (got["input"]["on_device"], STAYS in got["notes"]) == (stays, stays)
    assert result(*work, "--batch", 2)["input"]["on_device"] is None


def test_acceptance_finds_each_gpu_and_fails_on_an_unwell_one():
    env = machine(GPU | {"reasons": 0}, GPU | {"uuid": "GPU-20000000", "reasons": 0x40})
    done = gradmark(
        "suite", "accept", "--only", "resnet50", *SMALL[1:], "--batch", 2, program=STAND_IN, env=env, code=1
    )
    (health,) = (line for line in done.stdout.splitlines() if line.split()[:2] == ["burn-in", "health"])
    assert "FAILED" in health
    assert "GPU-20000000" in health
    assert "GPU-10000000" not in health


def test_tuned_times_its_choices_once_and_a_wrong_kernel_gives_no_figure():
    work = ("infer", "lenet", "--batch", 2, "--steps", 1, "--warmup", 0, "--engine", "tuned", "--precision", "fp32")
    gpu = on_gpu()

    def run(code=0, **variables):
        return result(*work, code=code, **gpu | {"env": gpu["env"] | {"GRADMARK_CACHE": "cache"} | variables})

    def fused(got):
        return next(note for note in got["notes"] if note.startswith("cuDNN also does")).split(" in ")[1]

    # Each operation takes as long as any other, so one is faster than two.
    assert fused(run(STAND_IN_OPERATION_SECONDS="0.005")) == "2 of 2 convolutions"
    # With no time between them, the plain way would win.
    assert fused(run()) == "2 of 2 convolutions"
    assert fused(run(STAND_IN_NO_FUSIONS="1")) == "0 of 2 convolutions"

    broken = run(code=1, STAND_IN_BROKEN="max_pool")
    assert broken["status"] == "invalid"
    assert any("the output of features.2 has a relative error of" in reason for reason in broken["reasons"])
