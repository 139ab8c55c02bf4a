"""Named accelerators, and the search for the most that the storage can feed."""

import time

import pytest
from support.machine import at_full_speed, gradmark, results


def test_a_named_accelerator_has_mlperf_storages_batch_and_rate(shards):
    found = results(
        "train", "resnet50", "--emulate", "h100,a100", "--data", shards, "--no-decode", "--steps", 1, "--warmup", 0
    )
    assert [got["case"]["batch"] for got in found] == [400, 400]
    assert [400 / got["case"]["emulate"] for got in found] == pytest.approx([0.224, 0.435])


@at_full_speed
def test_the_search_ends_between_the_last_count_that_passes_and_the_first_that_fails(s3, s3_proxy):
    """The proxy serves 20 objects a second in all, and an accelerator needs 8."""
    gradmark("data", "generate", "set", "--images", 24, "--format", "folders", "--classes", 2, "--record-size", "4kB")
    s3.put_folder("set", "set")
    s3_proxy.fault_for = lambda request: time.sleep(0.05 * (".jpg" in request.path.lower()))
    work = ("--emulate", 8, "--batch", 1, "--no-decode", "--cache", "cold", "--steps", 16, "--warmup", 0)
    more = ("--data", f"{s3.url}/set", "--read-threads", 1, "--ranks", "max", "--out", "out")
    found = results("train", "resnet50", *work, *more)
    passes = {got["case"]["ranks"]: got["emulation"]["passes"] for got in found}
    most = found[-1]["emulation"]["most_ranks"]
    assert (passes[most], passes[most + 1], found[-1]["emulation"]["found_limit"]) == (True, False, True)
    assert most <= 2
    assert all(rank["utilization"] for got in found for rank in got["ranks"])
    page = gradmark("report", "out", "--format", "html").stdout
    assert all(text in page for text in ('<li data-kind="sizing"', 'data-kind="strips"', "GB/s"))


def test_in_a_search_no_shard_is_read_twice():
    gradmark("data", "generate", "set", "--images", 30, "--shard-size", "40kB", "--record-size", "4kB", "--classes", 2)
    work = ("--emulate", 20, "--batch", 5, "--no-decode", "--epochs", 1, "--ranks", "max", "--ranks-per-node", 2)
    one, two = results("train", "resnet50", "--data", "set", *work)
    assert one["input"]["files"] % 2 == 1
    assert two["storage"]["bytes_read"] == two["storage"]["distinct_bytes_read"] < one["storage"]["bytes_read"]
    assert "divide evenly" not in str(two["warnings"])


def test_a_shard_that_every_rank_reads_is_warned_of():
    gradmark("data", "generate", "set", "--images", 10, "--record-size", "4kB", "--classes", 2)
    work = ("--emulate", 100, "--batch", 5, "--no-decode", "--epochs", 1, "--ranks", "1,2")
    one, two = results("train", "resnet50", "--data", "set", *work)
    assert one["input"]["files"] == 1
    assert "divide evenly" not in str(one["warnings"])
    assert "which read 2.00x the bytes that they needed" in str(two["warnings"])
