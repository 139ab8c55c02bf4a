"""An S3 server that throttles, hangs up and stalls."""

import json
import signal
from collections import Counter
from pathlib import Path

import pytest
import s3_server
from support.machine import TINY, finish, gradmark, result, start, wait_for

SHARD = "train-00000-of-00001"
# Three parts.
LARGE = ["--images", 4, "--record-size", "5MB"]


def is_last_range(request):
    """Which only the run itself asks for, and no look at the start of the data."""
    return request.headers.get("Range", "").startswith(f"bytes={16 << 20}-")


def is_part(request):
    return "partNumber" in request.path


def first_times(count, fault, applies=lambda request: True):
    seen = Counter()

    def fault_for(request):
        seen[key := (request.command, request.path, request.headers.get("Range"))] += 1
        return fault if applies(request) and seen[key] <= count else None

    return fault_for


def one_epoch(s3, **options):
    return result("train", *TINY, "--emulate", 1e5, "--data", s3.url, "--epochs", 1, **options)


def make_large(s3):
    """Four ranges. Its records are small, so that a look at the start reads nothing ahead."""
    gradmark(
        "data", "generate", s3.url, "--images", 190, "--format", "webdataset", env={"AWS_ENDPOINT_URL": s3.endpoint}
    )


@pytest.mark.parametrize("fault", ["busy", "cut", "stall"])
def test_a_passing_fault_is_retried_and_counted(s3, s3_proxy, fault):
    make_large(s3)
    times = 1 if fault == "stall" else 2
    s3_proxy.fault_for = first_times(
        times, s3_proxy.error(503, "SlowDown") if fault == "busy" else fault, is_last_range
    )
    got = one_epoch(s3, env={"GRADMARK_S3_STALL_SECONDS": "3"} if fault == "stall" else {})
    storage = got["storage"]
    assert (got["samples"], storage["bytes_from_device"]) == (190, s3.sizes()["train-000000.tar"])
    # A machine that itself stalls may add some.
    assert storage["retries"] == times or (fault == "stall" and storage["retries"] > times)
    assert storage["requests"] == 4 + storage["retries"]


def test_every_kind_of_request_is_retried(s3, s3_proxy):
    s3_proxy.fault_for = first_times(2, s3_proxy.error(503, "SlowDown"))
    for place in ("set", s3.url):
        gradmark("data", "generate", place, *LARGE)
    assert s3.get(SHARD) == Path("set", SHARD).read_bytes()
    s3_proxy.fault_for = first_times(1, "cut", lambda request: request.command == "GET")
    assert json.loads(gradmark("data", "check", s3.url, "--json").stdout)["images"] == 4


@pytest.mark.parametrize(
    ("fault", "variables", "expected"),
    [
        ("busy", {"AWS_MAX_ATTEMPTS": "4"}, "busy or failing, after 4 attempts (HTTP 503"),
        ("cut", {"AWS_MAX_ATTEMPTS": "4"}, "failed, after 4 attempts"),
        ("stall", {"GRADMARK_S3_STALL_SECONDS": "1"}, "stalled for 1 s, after 3 attempts"),
    ],
)
def test_a_lasting_fault_fails_the_run_and_is_never_skipped_as_damage(s3, s3_proxy, fault, variables, expected):
    make_large(s3)
    s3_proxy.fault_for = first_times(99, s3_proxy.error(503, "SlowDown") if fault == "busy" else fault, is_last_range)
    got = result(
        "train", *TINY, "--emulate", 1e5, "--data", s3.url, "--epochs", 1, "--skip-damaged", env=variables, code=1
    )
    assert got["throughput"] is None
    assert f"cannot read {s3.url}/train-000000.tar" in got["reasons"][0]
    assert expected in got["reasons"][0]
    assert sum(map(is_last_range, s3_proxy.seen)) <= 4


def test_an_object_that_is_replaced_is_not_read_as_a_mixture(s3, s3_proxy):
    make_large(s3)
    other = s3.get("train-000000.tar") + bytes(512)
    s3_proxy.fault_for = lambda request: s3.put("train-000000.tar", other) if is_last_range(request) else None
    assert "replaced while it was being read" in gradmark("data", "check", s3.url, code=2).stderr


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ((200, b"<!doctype html><html><body>Log in</body></html>"), "is not what S3 would send"),
        ((404, b"no such page"), "answered HTTP 404"),
        ((301, b"<Error><Code>PermanentRedirect</Code></Error>"), "the bucket is in another region"),
        (
            (403, f"<Error><Code>No</Code><Message>{s3_server.SECRET_KEY}</Message></Error>".encode()),
            "HTTP 403 No: ...",
        ),
        ((200, b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"), "is not what S3 would send"),
    ],
)
def test_odd_answers_are_named(s3, s3_proxy, answer, expected):
    s3_proxy.fault_for = lambda request: answer
    assert expected in gradmark("data", "check", s3.url, code=2).stderr


@pytest.mark.full
def test_a_server_that_never_answers_is_given_up(s3, s3_proxy):
    s3_proxy.fault_for = lambda request: "silence"
    assert "does not answer: it timed out" in gradmark("data", "check", s3.url, code=2).stderr


@pytest.mark.parametrize(
    ("applies", "error", "expected"),
    [
        (lambda request: "partNumber=2" in request.path, (507, "XMinioStorageFull"), "the store is full"),
        (
            lambda request: request.command == "POST" and "uploadId" in request.path,
            (200, "InternalError"),
            "cannot write",
        ),
    ],
)
def test_a_failed_upload_is_aborted(s3, s3_proxy, applies, error, expected):
    s3_proxy.fault_for = first_times(99, s3_proxy.error(*error), applies)
    assert expected in gradmark("data", "generate", s3.url, *LARGE, env={"AWS_MAX_ATTEMPTS": "2"}, code=1).stderr
    assert (s3.sizes("train"), s3.open_uploads(SHARD)) == ({}, [])


@pytest.mark.parametrize(("sent", "code", "left"), [(signal.SIGINT, 130, 0), (signal.SIGKILL, -signal.SIGKILL, 1)])
def test_an_upload_that_is_cut_short_is_aborted_then_or_by_the_next_run(s3, s3_proxy, sent, code, left):
    s3_proxy.fault_for = first_times(1, "silence", is_part)
    process = start("data", "generate", s3.url, *LARGE)
    wait_for(lambda: sum(is_part(request) and request.is_served for request in s3_proxy.seen) == 3)
    process.send_signal(sent)
    finish(process, code)
    assert (s3.sizes("train"), len(s3.open_uploads(SHARD))) == ({}, left)
    s3_proxy.fault_for = lambda request: None
    gradmark("data", "generate", s3.url, *LARGE)
    assert (list(s3.sizes("train")), s3.open_uploads(SHARD)) == ([SHARD], [])
