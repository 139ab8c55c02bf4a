"""Whatever a run prints on a terminal is also in the report's other formats, and in the schema."""

import csv
import html
import io
import json
import re
import shutil
from pathlib import Path

import pytest
from support.machine import CORES, ROOT, gradmark

QUICK = "--threads 1 --steps 3 --warmup 1"
SMALL = f"resnet18 --image-size 32 --batch 2 {QUICK}"
SCORED = "cases:\n  - {train: mnist-mlp, reference: 100}\n"
ACCEPTED = "together: 0.2s\nlimits: {outlier: 100, drift: 100}\ncases:\n  - train: mnist-mlp\n"
RUNS = {
    f"train {SMALL} --profile --price 2": ["MFU", "slowest layers"],
    f"train mnist-mlp --ranks 2 --project 8 {QUICK}": ["bus bandwidth", "communication wait"],
    f"infer llama --config config.json --prompt-tokens 4 --new-tokens 3 {QUICK}": ["TTFT", "ITL"],
    "infer mnist-mlp --scenario server --latency-limit 10s --steps 20 --batch 2": ["served/s", "p99 under 10.0 s"],
    "infer llama --config config.json --prompt-tokens 4 --new-tokens 3 --ttft-limit 9s --requests 20 --batch 2": [
        "TPOT",
        "requests/s keep p99 TTFT",
    ],
    f"train {SMALL} --data shards --emulate 300 --no-decode --cache cold": ["MLPerf Storage", "read time"],
    "data bench shards --batch 2 --duration 0.2s": ["decode and augment"],
    "probe": ["fp32", "memory"],
    "probe --ranks 2": ["algorithm bandwidth"],
    f"suite scored.yaml {QUICK}": ["Score in scored", "times the reference"],
}
SCHEMA = json.loads((ROOT / "docs" / "result.schema.json").read_text())


def numbers_in(text):
    return set(re.findall(r"\d(?:[\d,.]*\d)?", text))


def pages():
    """As people read them."""
    page = gradmark("report", "out", "--format", "html").stdout
    text = html.unescape(re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL))
    return [text, gradmark("report", "out", "--format", "md").stdout.replace("\\", "")]


def leaves(value, path=()):
    if isinstance(value, dict) and path not in (("requested",), ("software",)):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list) and value:
        yield from leaves(value[0], (*path, None))
    else:
        yield path, value


@pytest.mark.parametrize("command", RUNS)
def test_the_report_has_all_that_the_terminal_says(command):
    shutil.copytree(ROOT / "tests" / "released" / "format-1", ".", dirs_exist_ok=True)
    Path("scored.yaml").write_text(SCORED)
    # Its first line is the case.
    printed = gradmark(*command.split(), "--out", "out").stdout.split("\n", 1)[1]
    for text in (printed, *pages()):
        assert [phrase for phrase in RUNS[command] if phrase not in text] == []
        assert numbers_in(printed) - numbers_in(text) == set()

    (stored,) = json.loads(gradmark("report", "out", "--json").stdout)
    (row,) = csv.DictReader(io.StringIO(gradmark("report", "out", "--format", "csv").stdout))
    tables = gradmark("report", "out", "--format", "csv", "--table", "all").stdout
    assert "summaries" in tables.splitlines()
    for path, value in leaves(stored):
        rule = SCHEMA
        for key in path:
            rule = rule["items"] if key is None else rule["properties"][key]
        is_metric = "description" in rule and path[0] != "case"
        if is_metric and value is not None:
            assert float(row[".".join(path)]) == pytest.approx(value)


def test_the_verdict_of_an_acceptance_test_comes_first():
    Path("accept.yaml").write_text(ACCEPTED)
    devices = f"cpu:{CORES[0]},cpu:{CORES[-1]}"
    gradmark("suite", "accept.yaml", "--device", devices, "--warmup", 1, "--batch", 4, "--out", "out", "--steps", 3)
    for text in pages():
        assert re.search(r"Findings\W+(verdict\W+)?Incomplete", text)

    file = max(Path("out").glob("*.json"))
    failed = json.loads(file.read_text()) | {"status": "failed", "throughput": None, "reasons": ["it fell off the bus"]}
    file.write_text(json.dumps(failed))
    for text in pages():
        assert re.search(r"Findings\W+(verdict\W+)?Not accepted\. The check of .* failed: .*fell off the bus", text)
    assert "FAILED" in gradmark("report", "out", "--format", "csv", "--table", "acceptance").stdout
