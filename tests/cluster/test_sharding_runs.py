"""--shard, --accumulate and --recompute on real ranks. oracle/test_sharding.py has their arithmetic."""

import json
import os
import signal
import subprocess

import namespaces
import pytest
from safetensors.numpy import load_file
from support.folders import with_config
from support.machine import busy_workers, finish, gradmark, needs_namespaces, not_sanitized, result, results, start

SHORT = ("--sequence-length", 4, "--batch", 1, "--engine", "torch", "--threads", 1, "--warmup", 0)
DEEP = {"hidden_size": 128, "intermediate_size": 512, "num_hidden_layers": 16}
# Times a model's bytes and (ranks - 1) / ranks: a reduce-scatter, and one all-gather or two.
ROUNDS = {"none": 2, "optimizer": 2, "full": 3}


@pytest.mark.parametrize("ranks", [2, 3])
def test_a_step_sends_what_the_formula_says_however_many_batches_it_has(ranks):
    work = ("--ranks", ranks, "--shard", "none,optimizer,full", "--accumulate", 3, "--steps", 2, "--project", 8)
    for got in results("train", with_config("m", **DEEP), *SHORT, *work):
        formula = ROUNDS[got["case"]["shard"]] * 4 * got["model"]["parameters"] * (ranks - 1) / ranks
        assert got["communication"]["sent_bytes_per_step"] == pytest.approx(formula, rel=0.05)
        assert got["samples"] == 2 * 3 * 4 * ranks
        assert got["throughput_per_rank"] == pytest.approx(got["throughput"]["value"] / ranks)
        assert 0 < got["communication"]["exposed_seconds"] < got["seconds"]
        assert got["projection"]["points"][-1]["ranks"] == 8


@needs_namespaces
def test_two_nodes_really_send_no_more():
    """On a slow cable, so that timing the link after the window sends little."""
    work = ("train", with_config("m", **DEEP), *SHORT, "--shard", "full", "--steps", 8, "--json")
    job = ("--rendezvous", f"{namespaces.ADDRESSES[0]}:29400", "--nodes", 2)
    with namespaces.linked_pair() as pair:
        for inside in pair:
            shaping = (
                "tc",
                "qdisc",
                "add",
                "dev",
                "wire",
                "root",
                "tbf",
                "rate",
                "400mbit",
                "burst",
                "256kb",
                "limit",
                "8mb",
            )
            subprocess.run([*inside, *shaping], check=True)
        nodes = [start(*work, *job, "--node-rank", rank, under=inside) for rank, inside in enumerate(pair)]
        (got,) = json.loads([finish(node).stdout for node in nodes][0])
        counted = subprocess.run([*pair[1], "ip", "-s", "-j", "link", "show", "wire"], capture_output=True, check=True)
    sent = json.loads(counted.stdout)[0]["stats64"]["tx"]["bytes"]
    assert sent / 8 == pytest.approx(3 * 4 * got["model"]["parameters"] / 2, rel=0.15)
    assert got["bottleneck"]["kind"] == "network"


@not_sanitized
@pytest.mark.parametrize("ranks", [2, pytest.param(3, marks=pytest.mark.full)])
def test_memory_follows_the_formula(ranks):
    work = (*SHORT, "--ranks", ranks, "--steps", 1)
    idle = result("train", with_config("tiny"), *work, "--shard", "full")["memory"]["peak_bytes"]
    large = with_config("large", hidden_size=256, intermediate_size=1024, num_hidden_layers=96)
    for got in results("train", large, *work, "--shard", "optimizer,full"):
        each = {"optimizer": 8 + 8 / ranks, "full": 16 / ranks}[got["case"]["shard"]]
        memory = got["memory"]
        assert memory["peak_bytes"] - idle == pytest.approx(each * got["model"]["parameters"], rel=0.15)
        assert memory["estimated_bytes"] == pytest.approx(memory["peak_bytes"], rel=0.2)


@not_sanitized
def test_recomputing_and_accumulating_save_memory():
    work = (
        "train",
        with_config("m", **DEEP),
        "--engine",
        "torch",
        "--sequence-length",
        256,
        "--steps",
        1,
        "--warmup",
        0,
    )
    least, plain, recomputed, accumulated = (
        result(*work, *more)["memory"]["peak_bytes"]
        for more in (
            ("--batch", 1, "--recompute"),
            ("--batch", 8),
            ("--batch", 8, "--recompute"),
            ("--batch", 1, "--accumulate", 8),
        )
    )
    assert max(recomputed, accumulated) - least < 0.35 * (plain - least)


def test_sharded_weights_are_saved_whole():
    for shard in ("none", "full"):
        gradmark(
            "train",
            with_config("m"),
            *SHORT,
            "--ranks",
            3,
            "--steps",
            2,
            "--shard",
            shard,
            "--save",
            shard,
            "--optimizer",
            "sgd",
        )
    whole, gathered = load_file("none"), load_file("full")
    assert whole.keys() == gathered.keys()
    assert all(abs(gathered[name] - whole[name]).max() < 1e-6 for name in whole)


def test_a_dead_rank_fails_its_case():
    process = start(
        "train", with_config("m", **DEEP), *SHORT, "--ranks", 3, "--shard", "full", "--duration", "10m", "--json"
    )
    os.kill(busy_workers(process, 3)[1], signal.SIGKILL)
    (got,) = json.loads(finish(process, code=1, timeout=30).stdout)
    assert got["status"] == "failed"
    assert got["reasons"][0].startswith("rank 1 ")


def test_accumulating_counts_every_image_of_an_epoch(shards):
    work = ("resnet18", "--image-size", 32, "--batch", 16, "--accumulate", 3, "--warmup", 0)
    got = result("train", *work, "--data", shards, "--epochs", 1)
    assert (got["samples"], got["window"]["steps"], got["case"]["engine"]) == (200, 5, "torch")
    assert any("cannot shard, accumulate or recompute" in note for note in got["notes"])


def test_what_cannot_be_sharded_says_so():
    got = result("train", with_config("m"), *SHORT, "--shard", "full", "--steps", 1)
    assert got["case"]["shard"] is None
    assert "--shard has no effect here: it needs --ranks 2 or more" in got["notes"]
    assert "cannot be divided into blocks" in result("train", "gnmt", "--recompute", code=1)["reasons"][0]
    assert "it is for training" in gradmark("infer", "gpt2", "--shard", "full", code=2).stderr
