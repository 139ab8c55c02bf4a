"""Whole networks on both engines, with PyTorch as the oracle."""

import copy
from functools import cache

import pytest
import torch
from driver import error, run_jobs, write_job
from networks import batches, normalized, reference
from support.machine import HAS_BF16, results
from torch.nn.functional import cross_entropy
from torch.utils.flop_counter import FlopCounterMode

ENGINES = ("tuned", "torch")
BATCH, SIDE = 8, 64


def on_both_engines(tmp_path, name, weights, data, isa="native", **job):
    batch, side = data[0][0].shape[:2]
    work = {"model": name, "batch": batch, "image_size": side, **job}
    return run_jobs([write_job(tmp_path / engine, weights, data, engine=engine, **work) for engine in ENGINES], isa)


def statistics_of(model):
    return {name: value for name, value in model.state_dict().items() if "running" in name}


def steady(name):
    """With the usual gain, five steps of ResNet-152 take PyTorch's own two layouts 0.24% apart; with half, 0.02%."""
    return reference(name, last_gain=0.05 if name == "resnet152" else 0.1)


@cache
def five_steps(name, batch, side):
    model = steady(name)
    optimizer = torch.optim.SGD(model.parameters(), 0.002, momentum=0.9, weight_decay=1e-4)
    logits, losses = [], []
    for images, labels in batches(5, batch, side):
        optimizer.zero_grad()
        logits.append(model(normalized(images)))
        (loss := cross_entropy(logits[-1], labels)).backward()
        optimizer.step()
        losses.append(loss.item())
    return logits[0].detach(), losses, statistics_of(model)


@pytest.mark.parametrize(
    ("name", "isa", "side"),
    [
        ("resnet50", "native", SIDE),
        ("resnet50", "avx2", SIDE),
        pytest.param("resnet50", "device", SIDE, marks=pytest.mark.device),
        ("resnet18", "native", SIDE),
        ("resnet50-v2", "native", SIDE),
        pytest.param("resnet50", "native", 224, marks=pytest.mark.full),
        pytest.param("resnet50", "avx2", 224, marks=pytest.mark.full),
        *(
            pytest.param(name, "native", SIDE, marks=pytest.mark.full)
            for name in ("resnet34", "resnet50-v1", "resnet101-v2", "resnet152")
        ),
    ],
)
def test_training_gives_pytorchs_logits_losses_and_statistics(tmp_path, name, isa, side):
    logits, losses, statistics = five_steps(name, BATCH, side)
    for got in on_both_engines(
        tmp_path, name, steady(name).state_dict(), batches(5, BATCH, side), isa, learning_rate=0.002
    ):
        assert error(got.outputs["0"], logits) < 1e-4
        assert got.losses == pytest.approx(losses, rel=2e-3)
        # After five steps they carry the gradients' chaos. The test against fp64 checks them after one.
        assert error(got.parameters, statistics) < 1e-2


@pytest.mark.parametrize(
    ("name", "isa"),
    [
        ("resnet50", "native"),
        ("resnet50", "avx2"),
        pytest.param("resnet50", "device", marks=pytest.mark.device),
        ("resnet50-v2", "native"),
        pytest.param("resnet50-v2", "device", marks=pytest.mark.device),
    ],
)
def test_inference_gives_pytorchs_logits(tmp_path, name, isa):
    model, data = reference(name).eval(), batches(1, 3, SIDE)
    for got in on_both_engines(tmp_path, name, model.state_dict(), data, isa, mode="infer"):
        assert error(got.outputs["0"], model(normalized(data[0][0]))) < 1e-5


def one_pass(model, images, labels, dtype=torch.float32, autocast=False):
    model = copy.deepcopy(model).to(dtype, memory_format=torch.channels_last)
    with torch.autocast("cpu", enabled=autocast):
        logits = model(normalized(images, dtype))
        loss = cross_entropy(logits, labels)
    loss.backward()
    return logits, {name: parameter.grad for name, parameter in model.named_parameters()}, statistics_of(model)


@pytest.mark.parametrize(
    ("precision", "isa"),
    [
        ("fp32", "native"),
        ("fp32", "avx2"),
        ("bf16", "native"),
        pytest.param("fp32", "device", marks=[pytest.mark.full, pytest.mark.device]),
    ],
)
def test_the_error_against_fp64_is_at_most_three_times_pytorchs(tmp_path, precision, isa):
    if precision == "bf16" and not HAS_BF16:
        pytest.skip("this CPU has no bf16")
    model, data = reference("resnet50", last_gain=1 if precision == "fp32" else 0.1), batches(1, BATCH, SIDE)
    true_logits, true_gradients, true_statistics = one_pass(model, *data[0], torch.float64)
    logits, gradients, statistics = one_pass(model, *data[0], autocast=precision == "bf16")
    for got in on_both_engines(tmp_path, "resnet50", model.state_dict(), data, isa, precision=precision):
        assert error(got.outputs["0"], true_logits) <= 3 * error(logits, true_logits)
        assert error(got.gradients, true_gradients) <= 3 * error(gradients, true_gradients)
        assert error(got.parameters, true_statistics) <= 3 * error(statistics, true_statistics)


def test_the_catalogue_has_pytorchs_counts():
    for listed in (model for model in results("models") if model["name"].startswith("resnet")):
        with torch.device("meta"), FlopCounterMode(display=False) as counter:
            model = reference(listed["name"])
            output = model(torch.empty(1, 3, 224, 224))
            forward = counter.get_total_flops()
            output.sum().backward()
        assert listed["parameters"] == sum(parameter.numel() for parameter in model.parameters())
        assert listed["flops_per_sample"] == {"infer": forward, "train": counter.get_total_flops()}
