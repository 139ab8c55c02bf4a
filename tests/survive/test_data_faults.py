"""Data that goes, shrinks or stalls, and the place where `sample` is kept."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.machine import BUILD, UNPRIVILEGED, alive, children, finish, gradmark, result, start, wait_for

READING = ["train", "resnet50", "--emulate", 100_000, "--no-decode", "--batch", 8]


def bytes_read(pid):
    return int(Path(f"/proc/{pid}/io").read_text().split()[1])


def start_reading(shards, *options, **more):
    """Returns once the worker has been through the data more than once."""
    shutil.copytree(shards, "data")
    process = start(*READING, "--data", "data", "--steps", 10**9, "--timeout", "1m", "--json", *options, **more)
    (worker,) = wait_for(lambda: children(process))
    wait_for(lambda: bytes_read(worker) > 4 * sum(file.stat().st_size for file in shards.iterdir()))
    return process, worker


def reason_of(process, status):
    (got,) = json.loads(finish(process, code=1).stdout)
    assert (got["status"], got["throughput"]) == (status, None)
    return got["reasons"][0]


@pytest.mark.parametrize("options", [[], ["--skip-damaged"]])
def test_data_that_vanishes_fails_the_case_by_name(shards, options):
    process, _ = start_reading(shards, *options)
    Path("data/train-00002-of-00004").unlink()
    assert "train-00002-of-00004: No such file" in reason_of(process, "failed")


@pytest.mark.parametrize("files", ["train-00002-*", "train-*"])
def test_data_that_is_emptied_gives_no_figure(shards, files):
    process, _ = start_reading(shards)
    for file in list(Path("data").glob(files)):
        Path("empty").touch()
        Path("empty").replace(file)
    assert "the data shrank during the run" in reason_of(process, "invalid")


def test_data_that_stalls_fails_the_case_by_name(shards, tmp_path):
    stalling = {
        "LD_PRELOAD": str(BUILD / "tests" / "libslow-read.so"),
        "SLOW_READ_FOLDER": str(tmp_path / "data/train-00002"),
        "SLOW_READ_STALL": str(tmp_path / "stall"),
    }
    process, worker = start_reading(shards, "--stall-timeout", "2s", env=stalling)
    Path("stall").touch()
    assert "train-00002-of-00004; check that storage" in reason_of(process, "failed")
    assert not alive(worker)


def test_readers_that_wait_for_a_slow_model_have_not_stalled(shards):
    slow = ["train", "resnet50", "--emulate", 4, "--no-decode", "--batch", 8, "--warmup", 0, "--steps", 1]
    assert result(*slow, "--data", shards, "--stall-timeout", "1s")["status"] == "valid"


@pytest.fixture(scope="module")
def cache_made_twice_at_once(tmp_path_factory):
    cache = tmp_path_factory.mktemp("twice")
    command = [*READING, "--data", "sample", "--epochs", 1, "--json", "--out", tmp_path_factory.mktemp("out")]
    runs = [start(*command, env={"GRADMARK_CACHE": str(cache)}) for _ in range(2)]
    return cache, [json.loads(finish(run).stdout)[0] for run in runs]


def test_two_runs_make_the_sample_at_once(cache_made_twice_at_once):
    cache, runs = cache_made_twice_at_once
    assert [run["samples"] for run in runs] == [1024, 1024]
    assert json.loads(gradmark("data", "check", *cache.iterdir(), "--json").stdout)["images"] == 1024 + 256
    assert not list(cache.rglob("*.unfinished"))


@pytest.mark.parametrize("home", ["", "locked", "locked/missing"])
def test_without_a_home_the_sample_goes_to_the_temporary_folder(cache_made_twice_at_once, home, tmp_path):
    Path("locked").mkdir(0o555)
    # Made already, to save the time.
    kept = shutil.copytree(cache_made_twice_at_once[0], tmp_path / f"gradmark-{os.geteuid()}", copy_function=os.link)
    env = {"HOME": home, "XDG_CACHE_HOME": "", "GRADMARK_CACHE": "", "TMPDIR": str(tmp_path)}
    got = result(*READING, "--data", "sample", "--steps", 2, env=env, under=UNPRIVILEGED)
    assert Path(got["input"]["path"]).parent == kept
