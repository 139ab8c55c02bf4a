"""How long a report of many results takes."""

import json
import random
import time
from collections.abc import Iterator

from harness import GRADMARK, Row, Settings, gradmark, output_of

RESULTS = 10_000
TARGET_SECONDS = 10


def many(settings: Settings) -> Iterator[Row]:
    """500 systems with 20 cases each, all copies of a real ten-second run with its steps and telemetry."""
    result = gradmark("train", "resnet50", "--batch", 4, "--duration", "10s", "--price", "3.06")
    folder = settings.scratch / "results"
    folder.mkdir()
    generator = random.Random(0)
    for index in range(RESULTS):
        system, case = divmod(index, 20)
        rate = generator.uniform(90, 110) * (1 + case)
        result["machine"]["host"] = f"node-{system}"
        result["case"] |= {
            "engine": ("torch", "tuned")[case % 2],
            "ranks": 1 + case // 10,
            "batch": 2 ** (case // 2 % 5),
        }
        result["throughput"] |= {"value": rate, "low": 0.98 * rate, "high": 1.02 * rate}
        (folder / f"{index:05}.json").write_text(json.dumps(result, indent=2))

    for name in ("html", "text", "csv"):
        seconds = []
        for _ in range(min(3, settings.rounds)):
            start = time.monotonic()
            output_of([GRADMARK, "report", folder, "--format", name, "-o", settings.scratch / "report"])
            seconds.append(time.monotonic() - start)
        yield Row(f"{name} report of {RESULTS:,} results", seconds, [TARGET_SECONDS] * len(seconds), "s", most=1)
