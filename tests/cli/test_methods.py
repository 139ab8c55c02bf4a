"""How `tuned` remembers which of its methods is faster."""

import json
from pathlib import Path

import pytest
from support.machine import result

RUN = ["train", "mnist-mlp", "--steps", 2, "--warmup", 0, "--threads", 1]


def last_loss():
    return result(*RUN, env={"GRADMARK_CACHE": "cache"})["steps"][-1]["loss"]


def test_timings_are_kept_and_either_choice_trains_alike():
    loss = last_loss()
    (file,) = Path("cache/methods").iterdir()
    stored = json.loads(file.read_text())
    assert len(stored["seconds"]) == 5
    for ours in (1e-9, 1e9):
        for timing in stored["seconds"].values():
            timing["ours"] = ours
        file.write_text(json.dumps(stored))
        assert last_loss() == pytest.approx(loss, rel=1e-3)
        assert json.loads(file.read_text()) == stored


@pytest.mark.parametrize("text", ["", "[]", '{"build": "another", "seconds": {"a": {"ours": 1, "onednn": 2}}}'])
def test_damaged_timings_and_another_builds_are_made_again(text):
    last_loss()
    (file,) = Path("cache/methods").iterdir()
    keys = json.loads(file.read_text())["seconds"].keys()
    file.write_text(text)
    last_loss()
    assert json.loads(file.read_text())["seconds"].keys() == keys


def test_a_cache_that_cannot_be_written_stops_nothing():
    Path("cache").touch()
    assert last_loss() > 0
