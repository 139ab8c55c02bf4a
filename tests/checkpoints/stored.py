"""Looks at a checkpoint with the safetensors package, and not with gradmark's reader."""

import json
from pathlib import Path

import numpy as np
from safetensors import safe_open

INDEX = "gradmark-checkpoint.json"


def index_of(folder):
    return json.loads((Path(folder) / INDEX).read_text())


def shards_of(folder):
    return sorted((Path(folder) / index_of(folder)["folder"]).glob("*.safetensors"))


def tensors_of(folder):
    """Each tensor's values in one row, joined from the ranks' files."""
    parts = {}
    for shard in shards_of(folder):
        with safe_open(shard, "np") as file:
            for name in file.keys():  # noqa: SIM118
                parts.setdefault(name, []).append(file.get_tensor(name).ravel())
    return {name: np.concatenate(pieces) for name, pieces in parts.items()}


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def losses(got):
    return [step["loss"] for step in got["steps"]]
