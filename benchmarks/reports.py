"""How long a report or a comparison of many results takes."""

import json
import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from harness import GRADMARK, Row, Settings, gradmark, output_of

RESULTS = 10_000
TARGET_SECONDS = 10
COMPARED = 50_000
COMPARE_TARGET_SECONDS = 60
NODES = 1024
CERTIFICATE_TARGET_SECONDS = 60


def seconds_of(settings: Settings, *arguments: str | Path) -> list[float]:
    seconds = []
    for _ in range(min(3, settings.rounds)):
        start = time.monotonic()
        output_of([GRADMARK, *arguments, "-o", settings.scratch / "report"])
        seconds.append(time.monotonic() - start)
    return seconds


def many(settings: Settings) -> Iterator[Row]:
    yield from report(settings)
    yield comparison(settings)
    yield certificate(settings)


def certificate(settings: Settings) -> Row:
    """An acceptance test of 8,192 GPUs, with the matrices of eight rails."""
    folder = settings.scratch / "cluster"
    program = f"from report.made_up_cluster import Cluster; Cluster({NODES}).save({str(folder)!r})"
    root = Path(__file__).resolve().parents[1]
    output_of(["env", f"PYTHONPATH={root / 'tests'}:{root / 'scripts'}", sys.executable, "-c", program])
    seconds = seconds_of(settings, "report", folder, "--format", "html")
    return Row(f"certificate of {NODES:,} nodes", seconds, [CERTIFICATE_TARGET_SECONDS] * len(seconds), "s", most=1)


def comparison(settings: Settings) -> Row:
    """Two systems whose cases differ only in their data, so that any figure of one could pair with any of the other."""
    result = gradmark("infer", "mnist-mlp", "--steps", 3, "--warmup", 1)
    folder = settings.scratch / "compared"
    folder.mkdir()
    for index in range(COMPARED):
        result["id"] = f"{index:016x}"
        result["case"] |= {"data": f"/mnt/d{index // 2}", "label": ("before", "after")[index % 2]}
        (folder / f"{index:05}.json").write_text(json.dumps(result))
    seconds = seconds_of(settings, "compare", folder)
    return Row(f"comparison of {COMPARED:,} results", seconds, [COMPARE_TARGET_SECONDS] * len(seconds), "s", most=1)


def report(settings: Settings) -> Iterator[Row]:
    """500 systems with 20 cases each, all copies of a real ten-second run with its steps and telemetry."""
    result = gradmark("train", "resnet50", "--batch", 4, "--duration", "10s", "--price", "3.06")
    folder = settings.scratch / "results"
    folder.mkdir()
    generator = random.Random(0)
    for index in range(RESULTS):
        system, case = divmod(index, 20)
        rate = generator.uniform(90, 110) * (1 + case)
        result["id"] = f"{index:016x}"
        result["machine"]["host"] = f"node-{system}"
        result["case"] |= {
            "engine": ("torch", "tuned")[case % 2],
            "ranks": 1 + case // 10,
            "batch": 2 ** (case // 2 % 5),
        }
        result["throughput"] |= {"value": rate, "low": 0.98 * rate, "high": 1.02 * rate}
        (folder / f"{index:05}.json").write_text(json.dumps(result, indent=2))

    for name in ("html", "text", "csv"):
        seconds = seconds_of(settings, "report", folder, "--format", name)
        yield Row(f"{name} report of {RESULTS:,} results", seconds, [TARGET_SECONDS] * len(seconds), "s", most=1)
