"""The docs and the help that follow from the tables of options and metrics."""

import re
import subprocess
from pathlib import Path

from support.machine import BUILD, LEAST, ROOT, gradmark, result


def test_the_generated_docs_are_current():
    subprocess.run([BUILD / "tests" / "gradmark-reference", "."], check=True)
    for name in ("reference/options.md", "reference/metrics.md", "reference/commands.md", "result.schema.json"):
        stale = f"docs/{name} is stale; run `build/tests/gradmark-reference docs`"
        assert Path(name).read_text() == (ROOT / "docs" / name).read_text(), stale


def options_in_help(command):
    return set(re.findall(r"^  (--[\w-]+)", gradmark(command, "--help").stdout, re.MULTILINE))


def test_help_lists_only_what_applies_and_the_rest_is_still_accepted():
    train, infer = options_in_help("train"), options_in_help("infer")
    assert {"--lora", "--optimizer", "--sync", "--save"} <= train - infer
    assert {"--scenario", "--new-tokens", "--shape"} <= infer - train
    assert train | infer <= options_in_help("suite")
    assert "--scenario" not in gradmark("--complete", "train", "resnet50", "--s").stdout
    assert "--scenario" in gradmark("--complete", "infer", "resnet50", "--s").stdout
    got = result("infer", *LEAST, "--steps", 1, "--optimizer", "adam")
    assert "--optimizer has no effect here: it is for training" in got["notes"]
