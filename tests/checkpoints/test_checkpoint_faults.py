"""A kill or a full disk at any moment leaves the last whole checkpoint."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from checkpoints.stored import INDEX, files_under, index_of, losses
from support.machine import alive, children, gradmark, in_shell, needs_mounts, result, start, wait_for

WORK = ("train", "mnist-mlp", "--batch", 2, "--warmup", 0, "--threads", 1, "--optimizer", "adam")
SAVING = ("--checkpoint-to", "ckpt", "--checkpoint-steps", 1)
JOURNAL = Path("ckpt/gradmark-unfinished.json")


@pytest.mark.parametrize("kills", [6, pytest.param(100, marks=pytest.mark.full)])
def test_kills_during_checkpoints_lose_nothing(kills):
    """Each run goes on from what the last kill left, so at the end the losses must be those of one unbroken run."""
    work, rng = (*WORK, "--ranks", 2), random.Random(1)
    gradmark(*work, *SAVING, "--steps", 1)
    Path("ckpt/mine.txt").write_text("keep")
    step, in_the_middle = 1, 0
    while in_the_middle < kills:
        more = rng.choice([(), ("--checkpoint-async",)])
        process = start(*work, *SAVING, *more, "--restore", "ckpt", "--duration", "1h", start_new_session=True)
        step = wait_for(lambda last=step: (now := index_of("ckpt")["training"]["step"]) > last and now)
        everyone = [process.pid, *children(process)]
        wait_for(JOURNAL.exists)
        time.sleep(rng.uniform(0, 0.003))
        for pid in rng.choice([everyone, everyone[1:2], everyone[2:]]):
            os.kill(pid, signal.SIGKILL)
        process.communicate(timeout=60)
        wait_for(lambda pids=everyone: not any(map(alive, pids)))
        in_the_middle += JOURNAL.exists()
        assert (last := index_of("ckpt")["training"]["step"]) >= step
        step = last
    rest = result(*work, *SAVING, "--restore", "ckpt", "--steps", 1)
    assert losses(rest) == losses(result(*work, "--steps", step + 1))[-1:]
    folder = index_of("ckpt")["folder"]
    shards = [f"{folder}/rank-0000{rank}-of-00002.safetensors" for rank in (0, 1)]
    assert files_under("ckpt") == [INDEX, "mine.txt", *shards]


def on_disk_of(size, script):
    Path("ckpt").mkdir()
    return ["unshare", "--mount", *in_shell(f"mount -t tmpfs -o size={size} none ckpt; {script}")]


@needs_mounts
def test_room_for_two_checkpoints_is_checked_first():
    got = result(*WORK, *SAVING, "--steps", 2, under=on_disk_of("2m", '"$@"'), code=1)
    assert "checkpoints need" in got["reasons"][0]
    assert got["steps"] == []


@needs_mounts
@pytest.mark.parametrize("more", [(), ("--checkpoint-async",)])
def test_a_disk_that_fills_leaves_the_last_checkpoint(more):
    filling = f"until [ -e ckpt/{INDEX} ]; do sleep 0.01; done; while :; do cat /dev/zero >> ckpt/full || :; done"
    script = f'({filling}) 2> /dev/null & trap "kill $!; rm ckpt/full; cp -r ckpt left" EXIT; "$@"'
    got = result(*WORK, *SAVING, *more, "--ranks", 2, "--duration", 60, under=on_disk_of("64m", script), code=1)
    assert "No space left on device" in got["reasons"][0]
    assert len([name for name in files_under("left") if name.endswith(".safetensors")]) == 2
    assert result(*WORK, "--ranks", 2, "--restore", "left", "--steps", 1)["status"] == "valid"


def test_only_its_own_files_are_deleted():
    gradmark(*WORK, *SAVING, "--steps", 1)
    theirs = [
        f"{index_of('ckpt')['folder']}/notes.txt",
        "step-00000007-00000000/rank-00000-of-00001.safetensors",
    ]
    for name in theirs:
        Path("ckpt", name).parent.mkdir(exist_ok=True)
        Path("ckpt", name).write_text("keep")
    gradmark(*WORK, *SAVING, "--steps", 2)
    assert all(Path("ckpt", name).read_text() == "keep" for name in theirs)
    assert len(files_under("ckpt")) == 4


@pytest.mark.parametrize("name", [INDEX, JOURNAL.name])
def test_a_file_of_its_name_that_it_did_not_write_is_left_alone(name):
    Path("ckpt").mkdir()
    Path("ckpt", name).write_text('[{"folder": "../victim", "ranks": 1}]')
    Path("victim").mkdir()
    Path("victim/rank-00000-of-00001.safetensors").write_text("keep")
    assert name in result(*WORK, *SAVING, "--steps", 1, code=1)["reasons"][0]
    assert files_under("ckpt") == [name]
    assert files_under("victim")
