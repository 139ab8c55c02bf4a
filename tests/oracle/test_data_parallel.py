"""Two ranks at batch B must end with the weights of one rank at 2B."""

import os
import subprocess

import pytest
import torch
from driver import DRIVER, error, read_job, run_jobs, write_job
from networks import batches
from support.machine import MPIRUN


def layers(batch):
    """No batch norm, and enough weights for several buckets."""
    conv = {"op": "conv", "kernel": 3, "stride": 1, "padding": 1, "bias": True}
    relu = {"op": "relu"}
    body = [
        conv | {"channels": 200},
        relu,
        conv | {"channels": 200},
        relu,
        conv | {"channels": 200},
        {"op": "add", "to": 2},
    ]
    return [{"op": "images", "shape": [batch, 8, 8, 3]}, *body, {"op": "average"}, {"op": "linear", "features": 1000}]


def weights(seed):
    torch.manual_seed(seed)
    shapes = {"1": (200, 3, 3, 3), "3": (200, 200, 3, 3), "5": (200, 200, 3, 3), "8": (1000, 200)}
    values = {f"{name}.weight": 0.03 * torch.randn(shape) for name, shape in shapes.items()}
    return values | {f"{name}.bias": 0.03 * torch.randn(shape[0]) for name, shape in shapes.items()}


@pytest.mark.parametrize(("wire", "tolerance"), [("fp32", 1e-4), ("bf16", 2e-2), ("fp16", 2e-2)])
@pytest.mark.parametrize("transport", ["gloo", "mpi"])
@pytest.mark.parametrize("engine", ["tuned", "torch"])
def test_two_ranks_equal_one_at_twice_the_batch(tmp_path, engine, transport, wire, tolerance):
    data, start = batches(3, 8, 8), weights(0)
    (whole,) = run_jobs([write_job(tmp_path / "whole", start, data, engine=engine, layers=layers(8), loss="classify")])

    job = {
        "engine": engine,
        "layers": layers(4),
        "loss": "classify",
        "group": {"ranks": 2, "transport": transport, "wire": wire},
    }
    # Rank 1 starts from other weights, which the broadcast must replace.
    folders = [
        write_job(tmp_path / f"rank{r}", weights(r), [(x[r::2], y[r::2]) for x, y in data], **job) for r in (0, 1)
    ]
    if transport == "mpi":
        subprocess.run([*MPIRUN, "-n", "2", DRIVER, *folders], check=True, timeout=120)
    else:
        ranks = [subprocess.Popen([DRIVER, *folders], env=os.environ | {"OMPI_COMM_WORLD_RANK": rank}) for rank in "01"]
        assert [rank.wait(120) for rank in ranks] == [0, 0]
    first, second = map(read_job, folders)

    def change(run):
        return {name: run.parameters[name] - value for name, value in start.items()}

    assert error(first.parameters, second.parameters) == 0
    assert error(change(first), change(whole)) < tolerance
    assert wire == "fp32" or error(change(first), change(whole)) > 1e-5
