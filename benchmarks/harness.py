"""Runs contenders in turn, and judges ratios that are paired round by round."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GRADMARK_BUILD", ROOT / "build"))
GRADMARK = str(BUILD / "bin" / "gradmark")
PEERS = ROOT / "benchmarks" / "peers"
PEER_VARIABLES = {
    "THP_MEM_ALLOC_ENABLE": "1",
    # It is off by default on some CPUs.
    "TF_ENABLE_ONEDNN_OPTS": "1",
    "ONEDNN_DEFAULT_FPMATH_MODE": "STRICT",
    # Or OpenVINO's TBB loads hwloc with RTLD_DEEPBIND, which hands a preloaded allocator's memory to glibc's free.
    "TBB_ENABLE_SANITIZERS": "1",
    # TensorFlow's wheel would load the system's libstdc++, which is too old for the rest of the environment.
    "LD_LIBRARY_PATH": f"{sys.prefix}/lib",
}

Figures = dict[str, list[float]]


@dataclass
class Settings:
    rounds: int
    # On the disk to test, and emptied afterwards.
    scratch: Path
    photos: Path
    isa: str | None = None
    redo_heats: bool = False
    llama_bench: Path | None = None
    weights_only: bool = False


@dataclass
class Row:
    """A ratio in each round, and the range that its median should be in."""

    name: str
    ours: list[float]
    theirs: list[float]
    unit: str
    least: float = 0
    most: float = float("inf")

    def ratios(self) -> list[float]:
        return [a / b for a, b in zip(self.ours, self.theirs, strict=True)]

    def met(self) -> bool:
        return self.least <= statistics.median(self.ratios()) <= self.most

    def text(self) -> str:
        ratios = self.ratios()
        bounds = [f"at least {self.least}"] * (self.least > 0) + [f"at most {self.most}"] * (self.most < float("inf"))
        return (
            f"| {self.name} | {statistics.median(self.ours):.4g} / {statistics.median(self.theirs):.4g} {self.unit} "
            f"| {statistics.median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f} "
            f"| {', '.join(bounds)}{'' if self.met() else ': MISSED'} |"
        )


HEADING = "| what | ours / theirs, medians | median ratio | range | target |\n|---|---|---|---|---|"


class UnavailableError(Exception):
    """A comparison that cannot be made on this machine."""


def cpu_fact(key: str) -> str:
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    return next(line.partition(":")[2].strip() for line in lines if line.startswith(key))


def precisions(isa: str | None = None) -> tuple[str, ...]:
    return ("fp32", "bf16") if isa is None and "avx512_bf16" in cpu_fact("flags").split() else ("fp32",)


def output_of(command: Sequence[object], **variables: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} exited with {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def gradmark(*arguments: object, under: Sequence[object] = (), program: object = GRADMARK) -> dict[str, Any]:
    """Returns the one result of a measuring command."""
    with tempfile.TemporaryDirectory() as out:
        (result,) = json.loads(output_of([*under, program, *arguments, "--json", "--out", out]))
    return dict(result)


def rate(*arguments: object) -> float:
    return float(gradmark(*arguments)["throughput"]["value"])


def peer_rate(script: str, *arguments: object) -> float:
    printed = output_of([sys.executable, PEERS / script, *arguments], **PEER_VARIABLES)
    return float(json.loads(printed.splitlines()[-1])["rate"])


def alternate(contenders: Mapping[str, Callable[[], float]], rounds: int) -> Figures:
    """Each round runs every contender once, and starts with another one than the last round did."""
    names = list(contenders)
    figures: Figures = {name: [] for name in names}
    for number in range(rounds):
        for name in names[number % len(names) :] + names[: number % len(names)]:
            figures[name].append(contenders[name]())
        print(f"  round {number + 1}: " + ", ".join(f"{n} {figures[n][-1]:.4g}" for n in names), file=sys.stderr)
    return figures
