"""Sharded, accumulated and recomputed steps must end with the losses and weights of a plain step on one rank."""

import os
import subprocess

import pytest
import torch
from driver import DRIVER, error, read_job, run_jobs, worst_error, write_job
from families import WORDS, saved_model
from networks import batches

ADAMW = {"engine": "torch", "optimizer": "adamw", "learning_rate": 1e-3, "weight_decay": 0.1}
MOMENTUM = {"engine": "torch", "learning_rate": 0.05}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {family: tmp_path_factory.mktemp(family) for family in ("qwen3", "mixtral", "gpt2")}
    for family, folder in made.items():
        saved_model(folder, family, **({"num_hidden_layers": 5} if family == "qwen3" else {}))
    return made


def on_ranks(tmp_path, ranks, weights, data, wire="fp32", variables=None, **job):
    job |= {
        "group": {"ranks": ranks, "transport": "gloo", "wire": wire},
        "batch": len(data[0][0]) // ranks // job.get("accumulate", 1),
    }
    jobs = [
        write_job(tmp_path / f"rank{r}", weights, [(x[r::ranks], y[r::ranks]) for x, y in data], **job)
        for r in range(ranks)
    ]
    environment = os.environ | (variables or {})
    started = [
        subprocess.Popen([DRIVER, *jobs], env=environment | {"OMPI_COMM_WORLD_RANK": str(r)}) for r in range(ranks)
    ]
    try:
        assert [rank.wait(180) for rank in started] == [0] * ranks
    finally:
        for rank in started:
            rank.kill()
    return [read_job(folder) for folder in jobs]


def assert_alike(tmp_path, folder, ranks, strategy, tolerance=1e-3, **common):
    data = [tuple(step) for step in torch.randint(WORDS, (3, 2, 12, 9), generator=torch.Generator().manual_seed(0))]
    job = {"model": str(folder), "sequence_length": 9, "batch": 12} | common
    start, whole = run_jobs(
        [
            write_job(tmp_path / "start", folder, data[:1], **job | {"learning_rate": 0}),
            write_job(tmp_path / "whole", folder, data, **job),
        ]
    )
    found = on_ranks(tmp_path, ranks, folder, data, **job | strategy)

    def change(run):
        return {name: run.parameters[name] - start.parameters[name] for name in whole.gradients}

    assert torch.tensor([rank.losses for rank in found]).mean(0).tolist() == pytest.approx(
        whole.losses, rel=tolerance / 10
    )
    assert worst_error(found[0].gradients, whole.gradients, floor=0.1) < tolerance
    assert error(change(found[0]), change(whole)) < 10 * tolerance
    assert error(found[0].parameters, whole.parameters) < tolerance
    assert all(error(other.parameters, found[0].parameters) == 0 for other in found[1:])


@pytest.mark.parametrize("shard", ["optimizer", "full"])
@pytest.mark.parametrize("ranks", [2, 3])
def test_shards_equal_one_rank(tmp_path, folders, ranks, shard):
    assert_alike(tmp_path, folders["qwen3"], ranks, {"shard": shard}, **ADAMW)


@pytest.mark.parametrize("shard", ["none", "optimizer", "full"])
@pytest.mark.parametrize(
    ("family", "strategy", "common"),
    [
        ("mixtral", {"accumulate": 2}, {}),
        ("gpt2", {"accumulate": 3, "recompute": True}, {}),
        ("qwen3", {"accumulate": 2, "recompute": True}, {"lora": 4}),
    ],
)
def test_they_combine(tmp_path, folders, shard, family, strategy, common):
    assert_alike(tmp_path, folders[family], 2, strategy | {"shard": shard}, **MOMENTUM | common)


@pytest.mark.parametrize("shard", ["optimizer", "full"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_on_the_stand_in_device_through_gloo(tmp_path, folders, shard, precision):
    strategy = {"shard": shard, "precision": precision, "wire": precision, "variables": {"ORACLE_ON_DEVICE": "1"}}
    job = MOMENTUM | {"learning_rate": 0.002}
    assert_alike(tmp_path, folders["gpt2"], 2, strategy, tolerance=1e-3 if precision == "fp32" else 0.1, **job)


def test_an_overflow_in_one_shard_skips_the_step_in_all(tmp_path, folders):
    tokens = torch.randint(WORDS, (2, 1), generator=torch.Generator().manual_seed(0))
    job = MOMENTUM | {"model": str(folders["gpt2"]), "sequence_length": 1, "shard": "full", "precision": "fp16"}
    (tmp_path / "still").mkdir()
    on_device = {"variables": {"ORACLE_ON_DEVICE": "1"}}
    moved, _ = on_ranks(tmp_path, 2, folders["gpt2"], [(tokens, tokens + 1)], **job | on_device)
    still, _ = on_ranks(
        tmp_path / "still", 2, folders["gpt2"], [(tokens, tokens + 1)], **job | on_device | {"learning_rate": 0}
    )
    finite = [bool(gradient.isfinite().all()) for gradient in moved.gradients.values()]
    assert True in finite
    assert False in finite
    assert error(moved.parameters, still.parameters) == 0


def test_recomputing_drops_out_the_same_values_again(tmp_path, folders):
    tokens, labels = torch.randint(WORDS, (2, 4, 9))
    job = MOMENTUM | {"model": str(folders["gpt2"]), "sequence_length": 9, "batch": 2, "accumulate": 2}
    kept, recomputed, undropped = run_jobs(
        [
            write_job(
                tmp_path / f"{again}-{drops}",
                folders["gpt2"],
                [(tokens, labels)],
                recompute=again,
                drops_out=drops,
                **job,
            )
            for again, drops in ((False, True), (True, True), (True, False))
        ]
    )
    assert error(recomputed.gradients, kept.gradients) < 1e-6
    assert error(undropped.gradients, kept.gradients) > 0.1


def test_a_convolutional_network_keeps_its_statistics_when_recomputed(tmp_path):
    job = {"model": "resnet18", "engine": "torch", "batch": 4, "image_size": 64}
    plain, recomputed = run_jobs(
        [write_job(tmp_path / str(again), None, batches(1, 4, 64), recompute=again, **job) for again in (False, True)]
    )
    assert worst_error(recomputed.gradients, plain.gradients) < 1e-4
    assert worst_error(recomputed.parameters, plain.parameters) < 1e-5
