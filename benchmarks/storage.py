"""The input pipeline beside tf.data and fio, and how it grows with the data."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import GRADMARK, Row, Settings, UnavailableError, alternate, gradmark, output_of, peer_rate, rate


def make_set(folder: Path, *options: object) -> dict[str, float]:
    return dict(json.loads(output_of([GRADMARK, "data", "generate", folder, "--json", *options])))


def pipeline(settings: Settings) -> Iterator[Row]:
    if not settings.photos.is_dir():
        raise UnavailableError("give --photos a folder of train-* shards")
    work = ("--batch", 64, "--warmup", 10, "--steps", 80)
    contenders = {
        "gradmark": partial(rate, "data", "bench", settings.photos, *work),
        "tf.data": partial(peer_rate, "tf_peer.py", "input", "--data", settings.photos, *work),
    }
    figures = alternate(contenders, settings.rounds)
    yield Row("`data bench` / tf.data", figures["gradmark"], figures["tf.data"], "images/s", 1.5)


def cold_reads(settings: Settings) -> Iterator[Row]:
    # Below 1 GiB: a VM may hand more than that back to its host as soon as it is evicted, and then reads of either
    # program wait for the host's page faults, or not, by chance.
    make_set(settings.scratch, "--size", "896MB", "--shard-size", "112MB")
    shards = sorted(map(str, settings.scratch.glob("train-*")))

    def ours(*options: str) -> float:
        result = gradmark("data", "bench", settings.scratch, "--cache", "cold", "--epochs", 1, "--no-decode", *options)
        return float(result["stages"][0]["mb_per_second"])

    def fio(*options: str) -> float:
        # The same work: four readers, each with its own files, 1 MiB at a time, evicted first.
        common = ["--rw=read", "--bs=1M", "--invalidate=1", "--readonly", "--file_service_type=sequential", "--thread"]
        jobs = [word for job in range(4) for word in (f"--name=job{job}", "--filename=" + ":".join(shards[job::4]))]
        report = output_of(["fio", "--output-format=json", "--group_reporting", *common, *options, *jobs])
        return float(json.loads(report)["jobs"][0]["read"]["bw_bytes"]) / 1e6

    for name, contenders in (
        ("cold reads", {"gradmark": partial(ours), "fio": partial(fio)}),
        ("direct reads", {"gradmark": partial(ours, "--direct-io"), "fio": partial(fio, "--direct=1")}),
    ):
        # The rounds are short, so there are more.
        figures = alternate(contenders, 2 * settings.rounds + 1)
        yield Row(f"{name} / fio", figures["gradmark"], figures["fio"], "MB/s", 0.9)


def generate(settings: Settings) -> Iterator[Row]:
    def per_core() -> float:
        made = make_set(settings.scratch / "set", "--size", "560MB")
        shutil.rmtree(settings.scratch / "set")
        return made["bytes_written"] / made["seconds"] / made["threads"] / 1e6

    figures = alternate({"generate": per_core}, settings.rounds)
    yield Row("`data generate` / its floor", figures["generate"], [60] * settings.rounds, "MB/s a core", 1)


def link_farm(folder: Path, files: int) -> Path:
    """Class folders of hard links, a thousand to each image, since a million real images would need 110 GB."""
    make_set(folder / "source", "--images", 1, "--format", "folders")
    image = next((folder / "source").rglob("*.jpg"))
    for label in range(files // 1000):
        (inner := folder / "set" / str(label)).mkdir(parents=True)
        shutil.copy(image, inner / "0.jpg")
        for number in range(1, 1000):
            os.link(inner / "0.jpg", inner / f"{number}.jpg")
    return folder / "set"


def memory(settings: Settings) -> Iterator[Row]:
    def peak(folder: Path) -> float:
        result = gradmark("train", "resnet50", "--emulate", 1e6, "--batch", 64, "--data", folder, "--epochs", 1)
        return float(result["memory"]["peak_bytes"]) / 1e6

    for size in ("1GB", "10GB"):
        make_set(settings.scratch / size, "--size", size)
    peaks = alternate({size: partial(peak, settings.scratch / size) for size in ("1GB", "10GB")}, settings.rounds)
    yield Row("peak memory over an epoch: 10 GB / 1 GB", peaks["10GB"], peaks["1GB"], "MB", 0.9, 1.1)


def listing(settings: Settings) -> Iterator[Row]:
    def start_per_file(folder: Path, files: int) -> float:
        began = time.perf_counter()
        gradmark("train", "resnet50", "--emulate", 1e6, "--batch", 1, "--data", folder, "--warmup", 0, "--steps", 1)
        return 1e6 * (time.perf_counter() - began) / files

    farms = {str(n): partial(start_per_file, link_farm(settings.scratch / str(n), n), n) for n in (250_000, 1_000_000)}
    starts = alternate(farms, settings.rounds)
    yield Row("time to start, for each file: 1,000,000 / 250,000", starts["1000000"], starts["250000"], "µs", most=1.2)
