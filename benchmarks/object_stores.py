"""Shards in S3 beside PyTorch's connector, and WebDataset beside its own package."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import s3_server
from harness import GRADMARK, Row, Settings, UnavailableError, alternate, gradmark, output_of, peer_rate, rate
from storage import make_set


@contextmanager
def bucket(scratch: Path) -> Iterator[str]:
    """The URL of an empty bucket on loopback. What is started meanwhile has the variables for it, and no others."""
    import boto3

    if not (prefix := os.environ.get("GRADMARK_MINIO")):
        raise UnavailableError("benchmarks/run installs MinIO, and sets GRADMARK_MINIO")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("AWS_") and not s3_server.is_proxy_setting(name)
    }
    with (
        s3_server.minio(Path(prefix), scratch / "minio") as endpoint,
        mock.patch.dict(os.environ, kept | s3_server.client_variables(endpoint), clear=True),
    ):
        boto3.client("s3", endpoint_url=endpoint, region_name=s3_server.REGION).create_bucket(Bucket="shards")
        yield "s3://shards"


def put_shards(url: str, size: str, shard_size: str) -> None:
    output_of([GRADMARK, "data", "generate", url, "--format", "webdataset", "--size", size, "--shard-size", shard_size])


def shards(settings: Settings) -> Iterator[Row]:
    """gradmark also takes the tar files apart, and the connector only reads their bytes, in the faster of two ways."""
    with bucket(settings.scratch) as url:
        put_shards(url, "1792MB", "112MB")

        def ours() -> float:
            result = gradmark("train", "resnet50", "--emulate", 1e9, "--no-decode", "--data", url, "--epochs", 1)
            return float(result["storage"]["read_mb_per_second"])

        ways = {f"{n} readers": partial(peer_rate, "shards_peer.py", "s3", url, "--workers", n) for n in (1, 4)}
        figures = alternate({"gradmark": ours, **ways}, settings.rounds)
    theirs = max((figures[way] for way in ways), key=sum)
    yield Row("shards from S3 / s3torchconnector", figures["gradmark"], theirs, "MB/s", 1.1)


def memory(settings: Settings) -> Iterator[Row]:
    def peak(url: str) -> float:
        result = gradmark("train", "resnet50", "--emulate", 1e6, "--batch", 64, "--data", url, "--epochs", 1)
        return float(result["memory"]["peak_bytes"]) / 1e6

    with bucket(settings.scratch) as url:
        for name, small, large, shard_size in (
            ("56 MB", "448MB", "4480MB", "56MB"),
            ("220 kB", "220MB", "2200MB", "220kB"),
        ):
            sets = {size: f"{url}/{size}" for size in (small, large)}
            for size, place in sets.items():
                put_shards(place, size, shard_size)
            peaks = alternate({size: partial(peak, place) for size, place in sets.items()}, settings.rounds)
            yield Row(f"peak memory, objects of {name}: ten times as many", peaks[large], peaks[small], "MB", most=1.2)


def webdataset(settings: Settings) -> Iterator[Row]:
    make_set(settings.scratch, "--format", "webdataset", "--size", "448MB", "--shard-size", "28MB")
    work = ("--batch", 64, "--warmup", 10, "--steps", 80)
    contenders = {
        "gradmark": partial(rate, "data", "bench", settings.scratch, *work),
        "webdataset": partial(peer_rate, "shards_peer.py", "webdataset", settings.scratch, *work),
    }
    figures = alternate(contenders, settings.rounds)
    yield Row("`data bench` / webdataset in a DataLoader", figures["gradmark"], figures["webdataset"], "images/s", 1.5)
