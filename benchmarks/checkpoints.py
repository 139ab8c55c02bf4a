"""Checkpoints beside fio and torch.distributed.checkpoint, their stalls, and their memory."""

import json
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from harness import PEER_VARIABLES, PEERS, Figures, Row, Settings, alternate, gradmark, output_of

MODEL = "llama-135m"
# Its checkpoint has 0.9 GB. storage.cold_reads() says why that is below 1 GiB.
SMALL_LLAMA = {"model_type": "llama", "vocab_size": 32000, "hidden_size": 1024, "intermediate_size": 2816}
SMALL_LLAMA |= {
    "num_hidden_layers": 3,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
    "tie_word_embeddings": True,
}
RANKS = 2
Rates = tuple[float, float]


def facts(model: str, folder: Path, *options: object) -> dict[str, Any]:
    return gradmark("checkpoint", model, "--to", folder, "--ranks", RANKS, *options)


def ours(folder: Path, *options: object) -> Rates:
    found = facts(str(folder / "model"), folder, *options)["checkpoint"]
    return found["write_bytes_per_second"] / 1e6, found["read_bytes_per_second"] / 1e6


def fio(folder: Path, size: int, *options: str) -> Rates:
    """A file for each rank, of bytes that never repeat, flushed at its end. Then it is evicted, and read."""
    folder.mkdir()
    common = ["fio", "--output-format=json", "--group_reporting", "--thread", "--name=rank", f"--numjobs={RANKS}"]
    common += [f"--directory={folder}", f"--size={8 * (size // RANKS >> 23)}M", *options]
    writing = ["--rw=write", "--refill_buffers", "--end_fsync=1", "--create_on_open=1"]
    written = json.loads(output_of([*common, *writing]))["jobs"][0]["write"]
    read = json.loads(output_of([*common, "--rw=read", "--invalidate=1", "--readonly"]))["jobs"][0]["read"]
    shutil.rmtree(folder)
    return written["bw_bytes"] / 1e6, read["bw_bytes"] / 1e6


def distributed_checkpoint(folder: Path, parameters: int) -> Rates:
    command = [sys.executable, PEERS / "checkpoint_peer.py", folder, "--parameters", parameters, "--ranks", RANKS]
    found = json.loads(output_of(command, **PEER_VARIABLES).splitlines()[-1])
    shutil.rmtree(folder)
    return found["write"] / 1e6, found["read"] / 1e6


def both_ways(contenders: dict[str, Callable[[], Rates]], rounds: int) -> tuple[Figures, Figures]:
    reads: Figures = {name: [] for name in contenders}

    def write_rate(name: str) -> float:
        output_of([sys.executable, PEERS / "free_memory.py"])
        write, read = contenders[name]()
        reads[name].append(read)
        return write

    return alternate({name: partial(write_rate, name) for name in contenders}, rounds), reads


def rates(settings: Settings) -> Iterator[Row]:
    folder = settings.scratch / "checkpoint"
    (settings.scratch / "model").mkdir()
    (settings.scratch / "model/config.json").write_text(json.dumps(SMALL_LLAMA))
    first = facts(str(settings.scratch / "model"), settings.scratch)
    size, parameters = first["checkpoint"]["bytes"], first["model"]["parameters"]
    contenders: dict[str, Callable[[], Rates]] = {
        "gradmark": partial(ours, settings.scratch),
        "fio": partial(fio, folder, size, "--bs=1M"),
        "torch": partial(distributed_checkpoint, folder, parameters),
        "gradmark, direct": partial(ours, settings.scratch, "--direct-io"),
        "fio, direct": partial(fio, folder, size, "--bs=8M", "--direct=1"),
    }
    for what, figures in zip(("writes", "cold reads"), both_ways(contenders, 2 * settings.rounds + 1), strict=True):
        beside_fio = Row(f"checkpoint {what} / fio", figures["gradmark"], figures["fio"], "MB/s", 0.9)
        yield beside_fio
        yield Row(f"direct {what} / fio", figures["gradmark, direct"], figures["fio, direct"], "MB/s", 0.9)
        # Nothing can be 1.2 times as fast as a peer that is near the disk's limit.
        is_at_the_limit = Row("", beside_fio.ours, beside_fio.theirs, "", 0.95).met()
        name = f"checkpoint {what} / torch.distributed.checkpoint"
        yield Row(name, figures["gradmark"], figures["torch"], "MB/s", 0 if is_at_the_limit else 1.2)


def stalls(settings: Settings) -> Iterator[Row]:
    def stall(*options: str) -> float:
        work = ("train", MODEL, "--batch", 1, "--sequence-length", 256, "--warmup", 1, "--steps", 12)
        saving = ("--checkpoint-to", settings.scratch / "checkpoint", "--checkpoint-steps", 6)
        return float(gradmark(*work, *saving, *options)["checkpoint"]["stall_seconds"])

    found = alternate({"async": partial(stall, "--checkpoint-async"), "blocking": stall}, settings.rounds)
    yield Row("a checkpoint's stall: asynchronous / blocking", found["async"], found["blocking"], "s", most=0.25)


def memory(settings: Settings) -> Iterator[Row]:
    def peak(model: str) -> float:
        result = facts(model, settings.scratch)
        found = result["checkpoint"]
        print(
            f"  {model}: {found['bytes'] / 1e9:.3g} GB, written in {found['write_seconds']:.3g} s "
            f"and read in {found['read_seconds']:.3g} s",
            file=sys.stderr,
        )
        return float(result["memory"]["peak_bytes"]) / 1e6

    peaks = alternate({model: partial(peak, model) for model in ("gpt2", "llama-1b")}, min(3, settings.rounds))
    yield Row("peak memory: a checkpoint of 17 GB / of 1.7 GB", peaks["llama-1b"], peaks["gpt2"], "MB", most=1.2)
