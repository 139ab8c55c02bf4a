"""Results with figures of our choosing, in the form of a real one."""

import itertools
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from support.machine import gradmark

# As version 0.1.0 wrote it. Never change this file: such results must open for ever.
SCHEMA_1 = Path(__file__).with_name("schema-1.json")
_LEAN = json.loads(SCHEMA_1.read_text()) | {"steps": [], "warnings": [], "telemetry": {}, "ranks": []}
_ticks = itertools.count()


def made_up(rate, label="lab", more=None, **case):
    """Each starts after the last. `more` is merged into the result's objects; a rate of None is a failure."""
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=next(_ticks))
    result = _LEAN | {
        "started": started.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
        "case": _LEAN["case"] | {"label": label, "engine": "torch"} | case,
        "requested": {key: value for key, value in case.items() if value is not None},
        "throughput": rate and {"value": rate, "low": 0.99 * rate, "high": 1.01 * rate, "unit": "images/s"},
    }
    if rate is None:
        result |= {"status": "failed", "reasons": ["the worker exited with code 1"]}
    for key, value in (more or {}).items():
        result[key] = result[key] | value if isinstance(result.get(key), dict) and value else value
    return result


def served(label, price, users, rate, ttft, tpot, trial=None, **case):
    """A language model's server under that many users, with its p99s in milliseconds."""
    trial = {"rate": rate / 64, "served_rate": rate / 64, "requests": 300, "failed": 0, "passed": True} | (trial or {})
    trial |= {"concurrency": users, "tokens_per_second": rate, "first_token_p99_ms": ttft, "tpot_p99_ms": tpot}
    usual = {"mode": "infer", "model": "llama-8b", "engine": "tuned", "scenario": "server", "price": price}
    usual |= {"prompt_tokens": 128, "new_tokens": 64, "concurrency": users, "batch": users}
    result = made_up(rate, label, {"serving": {"rate": rate / 64, "trials": [trial]}}, **usual | case)
    result["requested"]["batch"] = "auto"
    return result | {"throughput": result["throughput"] | {"unit": "tokens/s"}}


def on_gpu(name, count=1, hosts=1, **facts):
    gpu = {"name": name, "uuid": "GPU-1", "board_uuid": "GPU-1"} | facts
    ranks = [{"rank": i, "host": f"node{i % hosts}", "device": f"cuda:{i // hosts}", "gpu": gpu} for i in range(count)]
    return {"machine": {"gpu": gpu}, "ranks": ranks}


def save(name, *results):
    Path(name).write_text(json.dumps(results))
    return name


class Tables(dict):
    def __init__(self, *arguments, **options):
        printed = json.loads(gradmark(*arguments, "--format", "json", "--table", "all", **options).stdout)
        super().__init__(printed["tables"])
        self.findings = printed["findings"]

    def said(self, kind):
        return " ".join(finding["text"] for finding in self.findings if finding["kind"] == kind)

    def column(self, table, *keys):
        return [row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys) for row in self[table]]
