"""A run that is stopped and restored has the losses of one that never stopped."""

import json
from pathlib import Path

import numpy as np
import pytest
from checkpoints.stored import INDEX, index_of, losses, shards_of, tensors_of
from gpu.machines import STAND_IN, machine
from safetensors.numpy import load_file
from support.folders import with_config
from support.machine import DEVICE, gradmark, result

H100 = {"name": "NVIDIA H100 80GB HBM3", "uuid": "GPU-10000000", "capability": 90, "memory_mib": 81559, "used_mib": 1}
RESNET = ("resnet18", "--image-size", 32, "--batch", 4)
MLP = ("mnist-mlp", "--batch", 4)
LLAMA = ("m", "--batch", 2, "--sequence-length", 8)
# It has dropout.
GPT2 = ("g", "--batch", 2, "--sequence-length", 8)
SMALL_GPT2 = {"model_type": "gpt2", "n_embd": 64, "n_layer": 1, "n_head": 2, "n_positions": 16, "vocab_size": 100}


@pytest.fixture(autouse=True)
def _models(_own_folder):
    with_config("m", num_hidden_layers=2)
    Path("g").mkdir()
    Path("g/config.json").write_text(json.dumps(SMALL_GPT2 | {"resid_pdrop": 0.3}))


def train(*work, **options):
    return result("train", *work, "--warmup", 0, "--threads", 1, **options)


def check_restore(work, saving=(), to="ckpt", **options):
    whole = train(*work, "--steps", 7, "--save", "whole.safetensors", **options)
    first = train(*work, "--steps", 5, "--checkpoint-to", to, "--checkpoint-steps", 2, *saving, **options)
    rest = train(*work, "--steps", 3, "--restore", to, "--save", "rest.safetensors", **options)
    assert losses(first) == losses(whole)[:5]
    assert losses(rest) == losses(whole)[4:]
    expected, found = load_file("whole.safetensors"), load_file("rest.safetensors")
    assert all(np.array_equal(found[name], expected[name]) for name in expected)
    assert (first["checkpoint"]["count"], first["checkpoint"]["step"], rest["checkpoint"]["restored_step"]) == (2, 4, 4)
    assert not any("may differ" in note for note in rest["notes"])
    return first, rest


@pytest.mark.parametrize(
    "work",
    [
        (*RESNET, "--engine", "torch"),
        (*RESNET, "--engine", "tuned"),
        (*GPT2, "--engine", "torch"),
        (*GPT2, "--engine", "tuned"),
        (*MLP, "--engine", "tuned", "--ranks", 2, "--optimizer", "adam"),
        (*LLAMA, "--engine", "torch", "--lora", 2, "--accumulate", 2),
        (*LLAMA, "--engine", "torch", "--ranks", 3, "--shard", "full"),
        (*LLAMA, "--engine", "torch", "--ranks", 2, "--shard", "optimizer"),
    ],
    ids=lambda work: " ".join(map(str, work)),
)
def test_restoring_goes_on_exactly(work):
    first, rest = check_restore(work)
    assert 0 < first["checkpoint"]["write_seconds"] <= first["checkpoint"]["stall_seconds"]
    assert rest["checkpoint"]["cold_proof"] == "device"


def test_an_asynchronous_checkpoint_holds_the_state_of_its_own_step():
    first, _ = check_restore((*RESNET, "--ranks", 2), ["--checkpoint-async"])
    assert first["checkpoint"]["staging_bytes"] == pytest.approx(first["checkpoint"]["bytes"] / 2, rel=0.1)


def test_the_place_in_real_data_and_its_crops_are_restored(shards):
    """Past the end of the first epoch."""
    check_restore(("resnet18", "--image-size", 32, "--batch", 60, "--data", shards))


def test_it_restores_from_s3(s3):
    _, rest = check_restore((*MLP, "--ranks", 2), ["--checkpoint-async"], to=f"{s3.url}/run")
    assert rest["checkpoint"]["file_system"] == "s3"
    assert len(s3.sizes()) == 3


@pytest.mark.device
@pytest.mark.skipif(DEVICE == "cpu", reason="it is about GPUs")
@pytest.mark.parametrize("engine", ["torch", "tuned"])
@pytest.mark.parametrize("model", [MLP, GPT2], ids=["mlp", "gpt2"])
def test_the_loss_scale_is_restored_on_a_gpu(model, engine):
    gpu = {} if DEVICE == "cuda" else {"program": STAND_IN, "env": machine(H100)}
    work = (*model, "--precision", "fp16", "--engine", engine)
    whole = train(*work, "--steps", 7, **gpu)
    train(*work, "--steps", 4, "--checkpoint-to", "ckpt", "--checkpoint-steps", 4, **gpu)
    # A real GPU's atomic additions come in any order.
    tolerance = 1e-3 if DEVICE == "cuda" else 0
    rest = train(*work, "--steps", 3, "--restore", "ckpt", **gpu)
    assert losses(rest) == pytest.approx(losses(whole)[4:], rel=tolerance, abs=0)
    index = index_of("ckpt")
    index["training"]["loss_scale"] = 8.0
    Path("ckpt", INDEX).write_text(json.dumps(index))
    assert train(*work, "--steps", 1, "--restore", "ckpt", **gpu)["loss_scaling"]["scale"] == 8


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (("--ranks", 3, "--shard", "full"), ("--ranks", 2, "--shard", "optimizer")),
        (("--ranks", 2, "--shard", "optimizer"), ("--ranks", 1)),
        (("--ranks", 1), ("--ranks", 3, "--shard", "full")),
    ],
)
def test_another_number_of_ranks_gets_the_same_state(then, now):
    """With no learning rate the weights stay, and Adam's moments can only have decayed a little."""
    work = (*LLAMA, "--engine", "torch", "--weight-decay", 0)
    train(*work, *then, "--steps", 20, "--checkpoint-to", "a", "--checkpoint-steps", 20)
    again = ("--restore", "a", "--checkpoint-to", "b", "--checkpoint-steps", 1, "--learning-rate", 1e-30)
    got = train(*work, *now, "--steps", 1, *again)
    assert any("another --ranks" in note for note in got["notes"])
    assert index_of("b")["training"]["step"] == 21
    before, after = tensors_of("a"), tensors_of("b")
    weights = [name for name in before if name.startswith("weights/")]
    assert weights
    for name in weights:
        assert np.array_equal(before[name], after[name])
        squares = name.replace("weights/", "optimizer.1/")
        assert before[squares].max() > 0
        assert np.all(after[squares] >= 0.94 * before[squares])


def test_another_engine_gets_the_same_state():
    """They keep a convolution's weights in different orders."""
    work = ("lenet", "--batch", 4)
    whole = train(*work, "--engine", "torch", "--steps", 6)
    train(*work, "--engine", "tuned", "--steps", 3, "--checkpoint-to", "ckpt", "--checkpoint-steps", 3)
    rest = train(*work, "--engine", "torch", "--steps", 3, "--restore", "ckpt")
    assert losses(rest) == pytest.approx(losses(whole)[3:], rel=1e-4)


def flip_a_bit(folder):
    content = bytearray((shard := shards_of(folder)[0]).read_bytes())
    content[-100] ^= 1
    shard.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (flip_a_bit, "does not match its checksum"),
        (lambda folder: shards_of(folder)[0].write_bytes(b"short"), "rank-00000-of-00001.safetensors"),
        (lambda folder: shards_of(folder)[0].unlink(), "rank-00000-of-00001.safetensors"),
    ],
)
def test_damage_is_named_and_nothing_is_trained(damage, message):
    train(*MLP, "--steps", 1, "--checkpoint-to", "ckpt", "--checkpoint-steps", 1)
    damage("ckpt")
    assert message in gradmark("train", *MLP, "--restore", "ckpt", code=1).stderr
    Path("ckpt", INDEX).write_text('{"format": ')
    assert INDEX in gradmark("train", *MLP, "--restore", "ckpt", code=2).stderr


def test_a_checkpoint_of_something_else_is_refused():
    train(*MLP, "--steps", 1, "--checkpoint-to", "ckpt", "--checkpoint-steps", 1, "--optimizer", "adam")
    assert "of another model, mnist-mlp" in gradmark("train", "lenet", "--restore", "ckpt", code=1).stderr
    assert "add --optimizer adam" in gradmark("train", *MLP, "--restore", "ckpt", code=1).stderr
    kept = result("checkpoint", "mnist-mlp", "--to", "noise", "--keep")["checkpoint"]["path"]
    assert "training did not write it" in gradmark("train", *MLP, "--restore", kept, code=1).stderr
