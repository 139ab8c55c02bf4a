"""Cold and warm runs, and each verdict, provoked for real."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from PIL import Image
from support.machine import BUILD, TINY, at_full_speed, gradmark, result, results

# An accelerator that no storage keeps up with.
READ_ONLY = ("train", "resnet50", "--emulate", 1e6, "--no-decode", "--batch", 8)

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")


def size_of(folder):
    return sum(file.stat().st_size for file in Path(folder).rglob("[!.]*") if file.is_file())


def test_cold_is_proven_in_every_epoch_and_warm_reads_nothing(shards):
    done = gradmark(*READ_ONLY, "--data", shards, "--epochs", 3, "--cache", "cold,warm", "--out", "out")
    assert "x the speed of warm" in done.stdout
    assert "emulated" in done.stdout
    cold, warm = (got["storage"] for got in results("report", "out"))
    assert (cold["cold_proof"], cold["cached_before"], warm["cold_proof"], warm["cached_before"]) == (
        "device",
        0,
        None,
        1,
    )
    assert cold["bytes_read"] == warm["bytes_read"] == 3 * size_of(shards)
    assert cold["bytes_from_device"] == pytest.approx(cold["bytes_read"], rel=0.03)
    assert warm["bytes_from_device"] < 0.03 * warm["bytes_read"]
    assert cold["file_system"]
    assert cold["mount_options"]
    assert cold["reads"][0]["mb_per_second"] > 0
    assert cold["read_latency_ms"]["p50"] > 0


@pytest.mark.parametrize("options", [("--cache", "cold"), ("--direct-io",)])
def test_a_fresh_folder_of_images_is_read_from_the_device(options):
    gradmark("data", "generate", "images", "--images", 40, "--format", "folders")
    got = result("train", *TINY, "--data", "images", "--epochs", 2, *options)
    assert got["samples"] == 80
    assert got["storage"]["bytes_from_device"] >= 2 * size_of("images")


@needs_root
def test_cold_works_for_a_user_who_does_not_own_the_files(shards):
    for file in Path(shutil.copytree(shards, "theirs")).iterdir():
        os.chown(file, 65534, 65534)
        file.chmod(0o644)
    # Root without its capabilities is an ordinary user, but can still reach the build.
    unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    storage = result(*READ_ONLY, "--data", "theirs", "--epochs", 1, "--cache", "cold", under=unprivileged)["storage"]
    assert (storage["cold_proof"], storage["cached_before"]) == ("device", None)
    assert storage["bytes_from_device"] >= size_of(shards)


def test_data_in_memory_cannot_be_cold(shards):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        shutil.copy(next(shards.glob("train-*")), folder)
        got = result(*READ_ONLY, "--data", folder, "--epochs", 1, "--cache", "cold", code=1)
    assert (got["status"], got["throughput"]) == ("invalid", None)
    assert "tmpfs" in got["reasons"][0]


@needs_root
@pytest.mark.full
def test_a_throttled_fuse_mount_is_slow_and_unproven(shards):
    Path("mount").mkdir()
    subprocess.run(["bindfs", "--read-rate=10M", shards, "mount"], check=True)
    try:
        got = result(
            "train", "resnet50", "--emulate", 500, "--batch", 8, "--data", "mount", "--epochs", 1, "--cache", "cold"
        )
    finally:
        subprocess.run(["umount", "mount"], check=True)
    assert (got["storage"]["cold_proof"], got["bottleneck"]["kind"]) == ("none", "storage")
    assert any("not proven" in warning for warning in got["warnings"])
    assert any("may keep a cache of its own" in note for note in got["notes"])


@at_full_speed
def test_slow_storage_gets_the_storage_verdict(shards):
    shutil.copytree(shards, "local")
    slow = {
        "LD_PRELOAD": str(BUILD / "tests" / "libslow-read.so"),
        "SLOW_READ_FOLDER": str(shards),
        "SLOW_READ_RATE": "10e6",
    }
    options = (
        "--emulate",
        200,
        "--batch",
        8,
        "--epochs",
        1,
        "--cache",
        "cold",
        "--baseline-data",
        "local",
        "--out",
        "out",
    )
    assert "the warm baseline copy" in gradmark("train", "resnet50", "--data", shards, *options, env=slow).stdout
    remote, local = results("report", "out")
    assert (remote["bottleneck"]["kind"], local["bottleneck"]["kind"]) == ("storage", "compute")
    assert "MB/s needed" in remote["bottleneck"]["why"]
    assert remote["storage"]["read_mb_per_second"] <= 10
    assert (remote["origin"], remote["emulation"]["passes"], local["emulation"]["passes"]) == ("emulated", False, None)
    assert local["throughput"]["value"] <= 200


@at_full_speed
def test_large_jpegs_on_one_thread_get_the_decode_verdict():
    for label in "01":
        Path("large", label).mkdir(parents=True)
        Image.effect_noise((2500, 2000), 40).convert("RGB").save(f"large/{label}/photo.jpg", quality=90)
    got = result("infer", *TINY, "--data", "large", "--decode-threads", 1, "--steps", 10)
    assert got["bottleneck"]["kind"] == "decode"
    assert got["time_share"]["input"] > 0.3


def test_a_model_that_is_kept_fed_gets_the_compute_verdict(shards):
    got = result("train", "resnet50", "--batch", 2, "--warmup", 1, "--steps", 3, "--data", shards)
    assert got["bottleneck"]["kind"] == "compute"
    assert "storage was not tested" in got["bottleneck"]["why"]


def test_only_a_cold_emulation_can_pass(shards):
    slow = ("train", "trivial", "--emulate", 200, "--no-decode", "--batch", 50, "--data", shards, "--epochs", 1)
    done = gradmark(*slow, "--cache", "cold,warm", "--strict", "--out", "out", code=1)
    assert "strict: case 2 was not judged by MLPerf Storage's 90%, since the reads came from the page" in done.stderr
    cold, warm = (got["emulation"] for got in results("report", "out"))
    assert (cold["passes"], warm["passes"]) == (cold["accelerator_utilization"] >= 0.9, None)


def test_before_case_runs_each_time_and_its_failure_fails_the_case(shards):
    command = "echo ran | tee -a log; test $(wc -l < log) = 1"
    first, second = results(
        *READ_ONLY, "--data", shards, "--steps", 1, "--warmup", 0, "--repeat", 2, "--before-case", command, code=1
    )
    assert (first["status"], second["status"]) == ("valid", "failed")
    assert "exited with code 1" in second["reasons"][0]


def test_data_bench_times_each_stage(shards):
    got = result("data", "bench", shards, "--duration", "0.3s")
    assert [stage["name"] for stage in got["stages"]] == ["read", "parse", "decode and augment"]
    assert got["stages"][1]["images_per_second"] > got["throughput"]["value"] > 0
    assert got["bottleneck"]["kind"] == "decode"
