"""A program that was written against a release keeps working: commands, options, exit codes and result keys."""

import json

import pytest
from released import golden
from support.machine import gradmark

GOLDEN = json.loads((golden.HERE / "golden.json").read_text())
OPTIONS = GOLDEN.pop("options")


def differences(expected, got, path=""):
    """Keys may have been added."""
    if expected == "any":
        return []
    if isinstance(expected, dict) and isinstance(got, dict):
        gone = [f"{path}/{key} is gone" for key in expected if key not in got]
        return gone + [
            d for key in expected if key in got for d in differences(expected[key], got[key], f"{path}/{key}")
        ]
    if isinstance(expected, list) and isinstance(got, list) and len(expected) == len(got):
        return [d for i, pair in enumerate(zip(expected, got, strict=True)) for d in differences(*pair, f"{path}/{i}")]
    if isinstance(expected, float):
        expected = pytest.approx(expected, rel=1e-2 if path.endswith("/loss") else 1e-9)
    return [] if got == expected else [f"{path} was {expected}, and is {got}"]


@pytest.mark.parametrize("command", GOLDEN)
def test_a_command_gives_what_it_gave(command):
    golden.copy_inputs()
    got = golden.run(command)
    if command.startswith("suite accept"):
        # Its burn-in has gained a transformer, after the case that was released.
        assert got["output"].pop()["case"]["model"] == "vit-b16"
    assert differences(GOLDEN[command], got) == []


@pytest.mark.parametrize("command", OPTIONS)
def test_a_command_takes_the_options_that_it_took(command):
    # The first option that a command lacks is named, so all before the made-up one were taken.
    words = [f"{option}=1" for option in OPTIONS[command]]
    assert "has no option --made-up" in gradmark(*command.split(), *words, "--made-up", code=2).stderr


def test_differences_are_found():
    assert differences({"a": [1.0, "any"]}, {"a": [1.0, 2], "new": 1}) == []
    for wrong in ({}, {"a": [1.0]}, {"a": [1.1, 2]}, {"a": None}):
        assert len(differences({"a": [1.0, "any"]}, wrong)) == 1
