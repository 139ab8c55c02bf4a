"""`gradmark nvidia`, and its launcher."""

import json
import re
import statistics
import sys
from pathlib import Path

import pytest
from support.machine import BUILD, MPIRUN, gradmark, results

LAUNCHER = BUILD / "bin" / "main.py"
PUBLISHED = (
    "--warmup_steps 200 --num_iter 500 --iter_unit batch --batch_size 256 --data_dir=DATA --results_dir=OUT --xla"
)
SHRUNK = [*PUBLISHED.split(), "--batch_size", 2, "--warmup_steps", 1, "--num_iter", 4, "--display_every", 2]
SMALL = ["--synthetic_data_size=32", "--batch_size=4", "--warmup_steps=1", "--num_iter=3", "--results_dir=OUT"]
STAMP = r"DLL \d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6} - "


def records():
    lines = Path("OUT/log.json").read_text().splitlines()
    assert all(line.startswith("DLLL {") for line in lines)
    return [json.loads(line[5:]) for line in lines]


def saved():
    return [json.loads(file.read_text()) for file in sorted(Path("OUT/gradmark-results").glob("*.json"))]


def published(shards, *flags):
    Path("DATA").symlink_to(shards)
    done = gradmark(LAUNCHER, *SHRUNK, *flags, program=sys.executable)
    (got,) = saved()
    assert "is taken as --amp" in done.stderr
    assert (got["case"]["model"], got["case"]["engine"], got["requested"]["precision"]) == ("resnet50", "tuned", "fp16")
    assert (got["samples"], got["window"]["warmup_steps"], got["case"]["data"]) == (6, 1, "DATA")
    return done.stdout.splitlines(), got


def test_the_published_training_line(shards):
    lines, got = published(shards, "--mode=training_benchmark", "\u2013amp")
    rate = got["samples"] / got["seconds"]
    assert re.match(STAMP + "PARAMETER arch : resnet50  mode : training_benchmark  batch_size : 2  ", lines[0])
    assert {"Starting Model Training...", "Total Steps 4", "Num GPUs 1", "Per-GPU Batch Size 2"} < set(lines)
    assert [re.sub(STAMP, "", line) for line in lines[-3:]] == [
        f"(0, 2) total_ips : {2 / got['steps'][1]['seconds']} ",
        "Ending Model Training ...",
        f"() train_throughput : {rate} images/s",
    ]
    first, *units, step, last = records()
    assert (first["step"], first["data"]["amp"], first["data"]["seed"]) == ("PARAMETER", True, None)
    assert [unit["type"] for unit in units] == ["METADATA"] * 8
    assert (step["step"], last["step"], last["data"]) == ([0, 2], [], {"train_throughput": rate})
    assert all(isinstance(last[key], str) for key in ("timestamp", "datetime", "elapsedtime"))


def test_the_published_inference_line(shards):
    lines, got = published(shards, "--mode=inference_benchmark", "\u2013-amp")
    times = [1000 * step["seconds"] for step in got["steps"]]
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    data = records()[-1]["data"]
    assert data == pytest.approx(
        {"top1_accuracy": None, "top5_accuracy": None, "eval_throughput": got["throughput"]["value"]}
        | {"eval_latency_avg": statistics.mean(times)}
        | {f"eval_latency_p{share}": cuts[share - 1] for share in (90, 95, 99)}
    )
    units = ["None", "None", "images/s", *["ms"] * 4]
    summary = " ".join(f"{key} : {value} {unit}" for (key, value), unit in zip(data.items(), units, strict=True))
    assert [re.sub(STAMP, "", line) for line in lines[-2:]] == ["() " + summary, "Model evaluation finished"]


def test_training_then_evaluation_on_two_ranks_and_again_alone(shared):
    flags = [f"--data_dir={shared}/tfrecord/photos", "--batch=2", "--warm=0", "--results_dir=OUT", "--xla"]
    log = gradmark("nvidia", *flags, "--iter_unit=batch", "--display_every=1", under=[*MPIRUN, "-n", 2]).stdout
    trained, scored = saved()
    assert (trained["samples"], scored["samples"], scored["case"]["ranks"]) == (4, 47, 1)
    assert trained["case"]["learning_rate"] == pytest.approx(0.1 * 4 / 256)
    assert (log.count("train_throughput"), log.count("cross_entropy : "), log.count("eval_throughput")) == (1, 1, 1)
    assert records()[-1]["data"]["top5_accuracy"] == scored["accuracy"]["top5"] is not None
    (again,) = results("nvidia", *flags, "--mode=evaluate", "--iter_unit=batch")
    assert (again["case"]["weights"], again["samples"]) == ("OUT/resnet50.safetensors", 2)


def test_a_second_run_still_measures_and_a_failed_one_is_not_evaluated():
    for weights in (None, "OUT/resnet50.safetensors"):
        (got,) = results("nvidia", *SMALL, "--mode=train")
        assert (got["samples"], got["case"]["weights"]) == (8, weights)
    before = Path("OUT/resnet50.safetensors").stat().st_mtime_ns
    log = gradmark("nvidia", *SMALL, "--lr_init=2e9", "--num_iter=9", code=1).stdout
    assert "_throughput" not in log
    assert Path("OUT/resnet50.safetensors").stat().st_mtime_ns == before


def test_epochs_are_counted_in_the_data(shards):
    told = gradmark("nvidia", f"--data_dir={shards}", "--batch_size=100", "--num_iter=3", code=2).stderr
    assert "the warm-up of 50 steps would swallow the whole run of 6 steps" in told


def test_every_documented_flag_parses():
    flags = """--arch se-resnext101-32x4d --run_iter -1 --use_tf_amp --use_xla --dali --use_dali --data_idx_dir x --cpu
    --data_format NCHW --gpu_id 0 --gpu_memory_fraction 0.9 --log_filename x --model_dir x --static_loss_scale 128
    --loss_scale 1 --use_static_loss_scaling --lr_init 0.256 --lr_warmup_epochs 8 --momentum 0.875 --weight_decay 3e-05
    --weight_init fan_in --label_smoothing 0.1 --mixup 0.2 --seed 1 --cosine_lr --use_cosine --use_cosine_lr --cosine
    --export_dir x --to_predict x --finetune_checkpoint x --use_final_conv --quantize --quant_delay 5 --use_qdq
    --symmetric"""
    assert gradmark("nvidia", *flags.split(), code=2).stderr.startswith("error: --mixup=0.2 is refused")


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("--mode=train", "--batch_size is required"),
        ("--batch_size=2 --num_iter=50", "would swallow"),
        ("--batch_size=2 --data=x", "--data is ambiguous"),
        ("--batch_size=2 --amp=True", "takes no value"),
        ("--batch_size=2 --fast", "Unknown command line arg: --fast"),
        ("--batch_size=2 --mode=evaluate", "finds no checkpoint ./resnet50.safetensors"),
        ("--batch_size=2 --mode=predict", "predict is refused"),
        ("--batch_size=2 --num_iter=60 --results_dir=/dev/null/x", "cannot create /dev/null/x"),
    ],
)
def test_bad_flags_are_named(flags, wanted):
    assert wanted in gradmark("nvidia", *flags.split(), code=2).stderr
