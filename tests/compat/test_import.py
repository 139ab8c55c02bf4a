"""Old logs of the replaced tools, through `gradmark report`. Their figures are made up."""

import json
from itertools import chain
from pathlib import Path

import pytest
from support.machine import gradmark, results

HOROVOD = "['horovod/gpu:0', 'horovod/gpu:1', 'horovod/gpu:2', 'horovod/gpu:3']"


def tf_log(total, devices=HOROVOD, model="resnet50", ranks=4):
    lines = [
        "TensorFlow:  1.14",
        f"Model:       {model}",
        "Dataset:     imagenet (synthetic)",
        "Mode:        training",
        f"Batch size:  {64 * ranks} global",
        "             64.0 per device",
        "Num batches: 100",
        f"Devices:     {devices}",
        "==========",
        "Running warm up",
        "1\timages/sec: 250.1 +/- 0.0 (jitter = 0.0)\t7.812",
    ]
    return lines if total is None else [*lines, "-" * 64, f"total images/sec: {total}", "-" * 64]


def imported(lines, name="old.log"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n".join(lines) + "\n")
    found = results("report", name)
    assert {got["origin"] for got in found} == {"imported"}
    return found


def figures(found):
    return [got["throughput"]["value"] if got["throughput"] else got["status"] for got in found]


@pytest.mark.parametrize("prefix", ["", "[1,{}]<stdout>:", "INFO|2018-05-01T10:00:0{}|/opt/launcher.py|27| "])
@pytest.mark.parametrize("interleaved", [False, True])
def test_a_horovod_job_counts_once(prefix, interleaved):
    ranks = [
        [prefix.format(rank) + (line.strip() if "|" in prefix else line) for line in tf_log(1000.5 + rank / 4)]
        for rank in range(4)
    ]
    (got,) = imported(chain(*(zip(*ranks, strict=True) if interleaved else ranks)))
    case = got["case"]
    assert (case["model"], case["batch"], case["ranks"], case["precision"]) == ("resnet50-v1", 64, 4, None)
    assert (got["throughput"]["value"], got["samples"]) == (1000.5, 25600)


def test_runs_in_one_log_stay_apart():
    alone = {"devices": "['/gpu:0', '/gpu:1']", "ranks": 2}
    runs = [tf_log(500, **alone), tf_log(500, **alone), tf_log(None, model="vgg16"), tf_log(900), tf_log(700)]
    found = imported(chain(*runs, tf_log("0.00", **alone), tf_log(None, **alone)))
    assert figures(found) == [500, 500, "failed", 900, 700, "invalid", "failed"]
    assert [got["case"]["ranks"] for got in found[:4]] == [2, 2, 4, 4]


def test_workers_of_a_parameter_server_count_once():
    workers = [tf_log(400 + task, f"['/job:worker/replica:0/task:{task}/gpu:0']", ranks=2) for task in (0, 1)]
    ps = [*tf_log(None, "['/job:worker/replica:0/task:0/gpu:0']", ranks=2)[:-2], "Running parameter server 0"]
    assert figures(imported(chain(ps, *workers))) == [400]
    assert figures(imported(chain(workers[0], workers[0]))) == [400, 400]


def test_both_of_dlloggers_formats():
    flags = {"arch": "resnet50", "mode": "train_and_evaluate", "iter_unit": "batch", "batch_size": 256, "amp": True}
    scores = {"top1_accuracy": 0.75, "eval_throughput": 2700.25, "eval_latency_p99": 95.5}
    records = [("PARAMETER", flags | {"data_dir": None}), ((), {"train_throughput": 9510.5}), ((), scores)]
    stamp = "[1,0]<stdout>:DLL 2021-03-04 05:06:07.000008 - "
    text = [stamp + f"{step} " + " ".join(f"{k} : {v} " for k, v in data.items()) for step, data in records]
    as_json = ["DLLL " + json.dumps({"type": "LOG", "step": step, "data": data}) for step, data in records]
    for lines, name, ranks in [([text[0], "Num GPUs 8", *text[1:]], "out.log", 8), (as_json, "log.json", None)]:
        trained, scored = imported(lines, name)
        assert figures([trained, scored]) == [9510.5, 2700.25]
        assert [trained["case"][key] for key in ("ranks", "batch", "precision")] == [ranks, 256, "fp16"]
        assert (scored["case"]["mode"], scored["accuracy"]["top1"], scored["latency_ms"]["p99"]) == (
            "infer",
            0.75,
            95.5,
        )
        assert "mean of per-step rates" in trained["warnings"][0]
    assert figures(imported([text[0], stamp + "() train_throughput : 0 "])) == ["invalid", "failed"]


def test_lambdas_logs_take_their_settings_from_their_folders():
    task = Path("2xT4_v2/PyTorch_bert_base_squad_FP16")
    task.mkdir(parents=True)
    (task / "benchmark.para").write_text("GLOBAL_BATCH 96\nGPU 2\n")
    (task.parent / "sys_pytorch.txt").write_text("CPU: Xeon\nCPU Memory: 1Ti\nGPU: Tesla_T4\nGPU Memory: 15360_MiB\n")

    def run(steps, *last):
        figure = "DLL t -  e2e_train_time : 50.0  training_sequences_per_second : 192.0  final_loss : 5.8 "
        return imported([f"DLL t - PARAMETER steps : {steps} ", figure, *last], task / "01-02-2024_03-04-05.txt")

    (got,) = run(1846.0, "DONE!")
    assert [got["case"][key] for key in ("model", "batch", "ranks", "label")] == ["bert-base", 48, 2, "2xT4_v2"]
    assert (got["throughput"]["value"], got["throughput"]["unit"]) == (192, "sequences/s")
    assert got["machine"]["gpu"]["name"] == "Tesla T4"
    assert "credits 100 steps, and only about 36 ran" in run(36.0, "DONE!")[0]["reasons"][0]
    assert figures(run(1846.0, "RuntimeError: CUDA error")) == ["failed"]
    assert figures(imported(["ImportError: no apex", "DONE!"], task / "crashed.txt")) == ["failed"]


def test_a_front_ends_own_output_reads_back():
    done = gradmark("tf_cnn_benchmarks", "--model=lenet", "--num_batches=2", "--out=saved")
    (got,), (real,) = imported(done.stdout.splitlines()), results("report", "saved")
    assert got["throughput"]["value"] == pytest.approx(real["throughput"]["value"], abs=0.005)
    assert all(got["case"][key] == real["case"][key] for key in ("model", "engine", "precision", "device", "batch"))


def test_a_front_ends_log_beside_its_result_counts_once():
    flags = ["--mode=inference_benchmark", "--batch_size=1", "--warmup_steps=1", "--num_iter=2", "--results_dir=OUT"]
    gradmark("nvidia", *flags, "--synthetic_data_size=32")
    assert [got["origin"] for got in results("report", ".")] == ["measured"]


def test_other_text_is_no_log():
    Path("notes.log").write_text("Model:       a thing\nimages/sec: 5\nDLL t - () train_throughput : 9 samples/s\n")
    assert "no results" in gradmark("report", "notes.log", code=2).stderr
