"""Runs the scripts of the CI job and of the CronJob in docs/nightly.md, on a small suite."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from junitparser import JUnitXml
from support.machine import GRADMARK, ROOT, gradmark

SUITE, JOB, CRON_JOB = map(
    yaml.safe_load, re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/nightly.md").read_text(), re.DOTALL)
)
POD = CRON_JOB["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]


def test_the_suite_plans():
    Path("nightly.yaml").write_text(yaml.safe_dump(SUITE))
    assert "chat" in gradmark("suite", "nightly.yaml", "--dry-run").stdout


@pytest.mark.parametrize("script", ["\n".join(JOB["benchmark"]["script"]), POD["args"][0]], ids=["ci", "cron"])
def test_the_first_night_passes_and_one_on_which_a_case_breaks_fails(script):
    def night(number, more=""):
        Path("nightly.yaml").write_text(f"cases:\n  - {{name: vision, train: mnist-mlp, steps: 3, repeat: 2{more}}}\n")
        env = {"PATH": f"{GRADMARK.parent}:{os.environ['PATH']}", "STORE": str(Path.cwd()), "NODE": "n"}
        env |= {"CI_PIPELINE_ID": str(number), "CI_COMMIT_SHORT_SHA": f"c{number}"}
        return subprocess.run(
            [*POD["command"], script], env=os.environ | env, capture_output=True, text=True, check=False
        )

    first = night(1, ", warmup: 1")
    assert first.returncode == 0, first.stderr
    # The CronJob names a folder by the second.
    time.sleep(1)
    second = night(2, ", warmup: 100000000, timeout: 1s")
    assert (second.returncode, "has stopped working" in second.stderr) == (1, True), second.stderr
    assert "timeout" in Path("history.html").read_text()
    if "gate.xml" in script:
        assert next(iter(JUnitXml.fromfile("gate.xml"))).failures == 1
