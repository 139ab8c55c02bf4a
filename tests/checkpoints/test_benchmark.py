"""`gradmark checkpoint`, which writes and reads a training state with no model in memory."""

import lzma
import re
from pathlib import Path

import pytest
from checkpoints.stored import INDEX, files_under, index_of, shards_of
from safetensors import safe_open
from support.machine import BUILD, gradmark, not_sanitized, result, results

MLP = ("checkpoint", "mnist-mlp")
GIB = 2**30
SYNC_LOG = BUILD / "tests" / "libsync-log.so"


def sizes(*more):
    return result("checkpoint", *more, "--dry-run")["checkpoint"]


@pytest.mark.parametrize(
    ("model", "ranks", "parameters", "mlperf_gib", "subset_gib"),
    [
        ("llama-8b", 8, 8_030_261_248, 105, 105),
        ("llama-70b", 64, 70_553_706_496, 912, 114),
        ("llama-405b", 512, 405_853_388_800, 5290, 94),
    ],
)
def test_sizes_are_mlperf_storages(model, ranks, parameters, mlperf_gib, subset_gib):
    """Its 70B model has 128 heads where Meta's has 64, and so 0.9% fewer parameters."""
    whole = sizes(model, "--ranks", ranks)
    assert whole["bytes"] == 14 * parameters
    assert whole["bytes"] / GIB == pytest.approx(mlperf_gib, rel=0.01)
    assert sizes(model, "--subset")["bytes"] / GIB == pytest.approx(subset_gib, rel=0.01)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("direct", [(), ("--direct-io",)])
def test_it_writes_what_the_dry_run_says_reads_it_cold_and_leaves_nothing(direct):
    Path("to").mkdir()
    Path("to/mine.txt").write_text("keep")
    got = result(*MLP, "--to", "to", "--ranks", 3, "--steps", 2, *direct)
    facts = got["checkpoint"]
    assert facts["bytes"] == sizes("mnist-mlp", "--ranks", 3)["bytes"] == 14 * got["model"]["parameters"]
    assert (facts["count"], facts["cold_proof"], facts["stall_seconds"]) == (2, "device", None)
    assert got["throughput"]["value"] == pytest.approx(facts["bytes"] / facts["write_seconds"] / 1e9, rel=0.01)
    assert facts["read_bytes_per_second"] == pytest.approx(facts["bytes"] / facts["read_seconds"])
    assert list(Path("to").iterdir()) == [Path("to/mine.txt")]


def test_the_files_are_safetensors_that_can_be_neither_compressed_nor_deduplicated():
    contents = []
    for folder in ("one", "two"):
        got = result(*MLP, "--to", folder, "--ranks", 2, "--keep")
        for shard in shards_of(got["checkpoint"]["path"]):
            with safe_open(shard, "np") as file:
                assert {name.split("/")[0] for name in file.keys()} == {  # noqa: SIM118
                    *("weights", "master", "optimizer.0", "optimizer.1")
                }
            contents.append(shard.read_bytes()[4096:])
    assert len(contents) == 4
    joined = b"".join(contents)
    assert len(lzma.compress(joined, preset=1)) > len(joined)
    blocks = [one[at : at + 512] for one in contents for at in range(0, len(one) - 512, 512)]
    assert len(set(blocks)) == len(blocks)


def test_each_shard_is_flushed_before_the_index_is_committed():
    log = Path("calls").resolve()
    env = {"LD_PRELOAD": str(SYNC_LOG), "SYNC_LOG": str(log)}
    gradmark(*MLP, "--to", "to", "--ranks", 2, "--keep", env=env)
    calls = log.read_text().splitlines()
    commit = max(i for i, call in enumerate(calls) if call.startswith("rename") and call.endswith(INDEX))
    before = "\n".join(calls[:commit])
    assert len(set(re.findall(r"sync \S+/(rank-\S+)", before))) == 2
    assert re.search(r"sync \S+/step-[^/\s]+$", before, re.MULTILINE)
    assert re.fullmatch(r"sync \S+/gradmark-benchmark-[^/]+", calls[commit + 1])


def test_a_subset_writes_eight_ranks_of_the_job():
    got = result(*MLP, "--to", "to", "--ranks", 16, "--subset", "--keep")
    assert got["checkpoint"]["bytes"] == pytest.approx(got["checkpoint"]["job_bytes"] / 2, abs=14)
    assert len(index_of(got["checkpoint"]["path"])["files"]) == 8


@not_sanitized
def test_memory_does_not_grow_with_the_checkpoint():
    small, large = results("checkpoint", "mnist-mlp,resnet50", "--to", "to")
    assert large["checkpoint"]["bytes"] > 300e6 > 20 * small["checkpoint"]["bytes"]
    assert large["memory"]["peak_bytes"] - small["memory"]["peak_bytes"] < 30e6


def test_memory_is_no_storage():
    got = result(*MLP, "--to", "/dev/shm/gradmark-test", code=1)
    assert (got["status"], got["checkpoint"]["write_seconds"]) == ("invalid", None)
    assert "keeps files in memory" in got["reasons"][0]
    assert not Path("/dev/shm/gradmark-test").exists()


def test_space_is_checked_before_anything_is_written():
    got = result("checkpoint", "llama-405b", "--to", "to", code=1)
    assert re.search(r"need 5\.68\d? TB in .* free", got["reasons"][0])
    assert files_under("to") == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (MLP, "needs a place to write to"),
        ((*MLP, "--to", "x", "--subset"), "add --ranks N"),
        (("train", "mnist-mlp", "--checkpoint-to", "x"), "go together"),
        (("train", "mnist-mlp", "--checkpoint-async"), "needs checkpoints to write"),
        (("train", "mnist-mlp", "--checkpoint-to", "x", "--checkpoint-steps", 9, "--steps", 3), "ends before"),
        (("train", "mnist-mlp", "--restore", "nowhere"), "nowhere"),
        (("train", "resnet50", "--emulate", 5, "--data", "sample", "--restore", "x"), "has no training state"),
        (("train", "resnet18", "--emulate", "h100"), "rate for resnet50"),
        (("train", "resnet50", "--emulate", "h10"), "h100"),
    ],
)
def test_mistakes_are_refused_before_a_run(words, message):
    assert message in gradmark(*words, code=2).stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize("to", ["out-there", "s3://theirs/x"])
def test_a_suite_file_writes_nowhere_unless_it_is_trusted(to):
    Path("s.yaml").write_text(f"cases:\n  - {{checkpoint: mnist-mlp, to: '{to}'}}\n")
    assert "--allow-commands" in gradmark("suite", "s.yaml", code=2).stderr
    assert not Path("out-there").exists()


def test_on_s3_it_counts_requests_and_says_what_is_not_proven(s3):
    s3.put("ckpt/mine", b"keep")
    got = result("checkpoint", "resnet18", "--to", f"{s3.url}/ckpt", "--ranks", 2)
    assert (got["checkpoint"]["file_system"], got["checkpoint"]["cold_proof"]) == ("s3", "client")
    assert got["storage"]["requests"] > 10
    assert got["storage"]["retries"] == 0 < got["storage"]["first_byte_ms"]["p50"]
    assert any("in its own cache" in note for note in got["notes"])
    assert s3.sizes() == {"ckpt/mine": 4}


def test_a_failed_upload_is_aborted(s3, s3_proxy):
    denied = s3_proxy.error(403, "AccessDenied")
    s3_proxy.fault_for = lambda request: denied if "partNumber=2" in request.path else None
    got = result("checkpoint", "resnet18", "--to", f"{s3.url}/ckpt", code=1)
    assert "denied" in got["reasons"][0].lower()
    (key,) = {request.path.split("?")[0].split("/", 2)[2] for request in s3_proxy.seen if "partNumber" in request.path}
    assert (s3.sizes(), s3.open_uploads(key)) == ({}, [])
