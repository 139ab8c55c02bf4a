"""Hands work to gradmark's engines through driver.cpp, and reads back what they computed."""

import json
import os
import subprocess
from types import SimpleNamespace

import numpy as np
import torch
from safetensors.torch import save_file
from support.machine import BUILD

DRIVER = BUILD / "tests" / "gradmark-oracle-driver"
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
DEFAULTS = {"mode": "train", "precision": "fp32", "optimizer": "momentum", "learning_rate": 0.01, "weight_decay": 1e-4}


def write_job(folder, weights, batches, **job):
    """`weights` is a file, a state dict or None; `batches` has a tuple of tensors for each step."""
    folder.mkdir()
    if isinstance(weights, dict):
        save_file({name: value.detach().contiguous().clone() for name, value in weights.items()}, folder / "weights")
        weights = folder / "weights"
    for step, batch in enumerate(batches):
        for index, tensor in enumerate(batch):
            tensor.detach().contiguous().numpy().tofile(folder / f"input-{step}-{index}")
    (folder / "job.json").write_text(
        json.dumps(DEFAULTS | job | {"weights": weights and str(weights), "steps": len(batches)})
    )
    return folder


def read_job(folder):
    report = json.loads((folder / "report.json").read_text())
    values = torch.from_numpy(np.fromfile(folder / "arrays", np.float32))
    found = SimpleNamespace(
        losses=report["losses"], isa=report["instruction_set"], outputs={}, parameters={}, gradients={}
    )
    parts = values.split([int(np.prod(shape)) for _, _, shape in report["arrays"]])
    for (kind, name, shape), part in zip(report["arrays"], parts, strict=True):
        getattr(found, kind)[name] = part.view(shape)
    for large in ("arrays", "weights"):
        (folder / large).unlink(missing_ok=True)
    return found


def run_jobs(folders, isa="native"):
    """`isa` is "native", "avx2", or "device" for the stand-in GPU."""
    variables = {"native": {}, "avx2": AVX2, "device": {"ORACLE_ON_STAND_IN": "1"}}[isa]
    subprocess.run([DRIVER, *folders], env=os.environ | variables, check=True)
    found = [read_job(folder) for folder in folders]
    assert isa != "avx2" or found[0].isa == isa
    return found


def error(got, expected):
    """Relative L2, of a tensor or over a dict of them."""
    if isinstance(expected, dict):
        got, expected = (torch.cat([side[name].flatten() for name in expected]) for side in (got, expected))
    expected = expected.detach().double()
    return float((got.detach().double() - expected).norm() / expected.norm())
