"""Alternates gradmark with eager PyTorch, torch.compile and JAX on one GPU, and prints the ratios.

The rows are sized for a card of 80 GB with bf16. It exits 1 if a target is missed, or a row fails or runs out of time.
"""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from harness import BUILD, HEADING, PEERS, Row, alternate, gradmark
from warm_process import WarmProcess

EAGER, COMPILED, JAX = "PyTorch eager", "`torch.compile`", "JAX"
SCRIPTS = {EAGER: ["gpu_peer.py"], COMPILED: ["gpu_peer.py", "--compile"], JAX: ["jax_peer.py"]}


@dataclass(frozen=True)
class Work:
    mode: str
    model: str
    batch: int
    # About two seconds' worth on an H100.
    steps: int
    sequence_length: int | None = None


@dataclass(frozen=True)
class Bench:
    rounds: int
    # On the CPU and the stand-in GPU, at tiny sizes. Its figures mean nothing.
    is_rehearsal: bool

    @property
    def precision(self) -> str:
        return "fp32" if self.is_rehearsal else "bf16"

    def sized(self, work: Work) -> Work:
        if not self.is_rehearsal:
            return work
        smaller = {
            "llama-1b": "llama-135m",
            "llama-8b": "llama-135m",
            "bert-large": "bert-base",
            "resnet152": "resnet18",
        }
        model, length = smaller.get(work.model, work.model), work.sequence_length and 8
        return replace(work, model=model, batch=2, steps=1, sequence_length=length)

    def options(self, work: Work) -> list[object]:
        length = ["--sequence-length", work.sequence_length] if work.sequence_length else []
        warmup = 1 if self.is_rehearsal else 5
        return [
            work.mode,
            work.model,
            "--batch",
            work.batch,
            "--precision",
            self.precision,
            "--warmup",
            warmup,
            *length,
        ]

    def ours(self, *arguments: object, under: Sequence[object] = ()) -> dict[str, Any]:
        program = (BUILD / "tests" / "stand-in" if self.is_rehearsal else BUILD) / "bin" / "gradmark"
        result = gradmark(*arguments, "--device", "cuda:0", program=program, under=under)
        if result["status"] != "valid":
            raise RuntimeError(f"gradmark's result is {result['status']}: {result['reasons']}")
        return result

    def peer(self, name: str, *options: object, **variables: str) -> WarmProcess:
        script, *more = SCRIPTS[name]
        device = "cpu" if self.is_rehearsal else "cuda"
        command = [sys.executable, PEERS / script, *options, *more, "--device", device]
        return WarmProcess(name, command, {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | variables)


def race(work: Work, engine: str, rivals: tuple[str, ...], least: float, bench: Bench) -> Iterator[Row]:
    work = bench.sized(work)
    results: list[dict[str, Any]] = []
    parameters = set()

    def our_rate() -> float:
        results.append(bench.ours(*bench.options(work), "--steps", work.steps, "--engine", engine))
        parameters.add(results[-1]["model"]["parameters"])
        return float(results[-1]["throughput"]["value"])

    def their_rate(peer: WarmProcess) -> float:
        answer = peer.time(work.steps)
        parameters.add(answer["parameters"])
        return float(answer["rate"])

    with ExitStack() as stack:
        # They compile side by side, and nothing is timed until all have.
        peers = [stack.enter_context(closing(bench.peer(name, *bench.options(work)))) for name in rivals]
        for peer in peers:
            peer.wait_until_warm()
        rates = alternate({engine: our_rate, **{peer.name: partial(their_rate, peer) for peer in peers}}, bench.rounds)
    if len(parameters) != 1:
        raise RuntimeError(f"the models are not the same: they have {sorted(parameters)} parameters")
    title = f"{work.mode} {work.model}, batch {work.batch}, {bench.precision}"
    for name in rivals:
        yield Row(f"{title}: `{engine}` / {name}", rates[engine], rates[name], results[0]["throughput"]["unit"], least)
    if engine == "torch":
        estimate, peak = (
            [result["memory"][key] / 1e9 for result in results]
            for key in ("device_estimated_bytes", "device_peak_bytes")
        )
        yield Row(f"{title}: the estimate of `models --fit` / the peak", estimate, peak, "GB", 0.85, 1.15)


def probe(bench: Bench) -> Iterator[Row]:
    # The peer's mode, and the steps of about as long a burst as `probe` times.
    peaks = {bench.precision: ("product", 20), "memory": ("sum", 400), "host to device": ("upload", 20)}
    ours: dict[str, list[float]] = {name: [] for name in peaks}
    theirs: dict[str, list[float]] = {name: [] for name in peaks}
    sizes = ["--batch", 256 if bench.is_rehearsal else 8192, "--precision", bench.precision]
    with ExitStack() as stack:
        peers = {
            name: stack.enter_context(closing(bench.peer(EAGER, mode, *sizes))) for name, (mode, _) in peaks.items()
        }
        for peer in peers.values():
            peer.wait_until_warm()
        for _ in range(bench.rounds):
            measured = {peak["name"]: peak["measured"] for peak in bench.ours("probe")["peaks"]}
            for name, (_, steps) in peaks.items():
                ours[name].append(measured[name] / 1e9)
                theirs[name].append(max(peers[name].time(steps)["rate"] for _ in range(5)) / 1e9)
    for name, (mode, _) in peaks.items():
        unit = "GFLOP/s" if mode == "product" else "GB/s"
        yield Row(f"`probe`'s {name} / PyTorch's {mode}", ours[name], theirs[name], unit, 0.95, 1.05)


def ready(bench: Bench) -> Iterator[Row]:
    model = bench.sized(Work("infer", "llama-8b", 1, 1)).model
    work = ["infer", model, "--prompt-tokens", 8, "--new-tokens", 1, "--batch", 1, "--precision", bench.precision]
    seconds = [
        bench.ours(*work, "--warmup", 0, "--steps", 1)["window"]["first_step_seconds"] for _ in range(bench.rounds)
    ]
    yield Row(f"{model}: from the start to the first token / 20 s", seconds, [20] * len(seconds), "s", most=1)


def beside_itself(
    title: str, work: Work, changed: Sequence[object], usual: Sequence[object], least: float, bench: Bench
) -> Iterator[Row]:
    """`tuned` on 8 cores with some options, over the same with others."""
    work = bench.sized(work)
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:8]))
    common = [
        work.mode,
        work.model,
        "--batch",
        work.batch,
        "--steps",
        work.steps,
        "--warmup",
        1 if bench.is_rehearsal else 10,
    ]

    def rate(options: Sequence[object]) -> float:
        result = bench.ours(*common, "--engine", "tuned", *options, under=["taskset", "--cpu-list", cores])
        return float(result["throughput"]["value"])

    rates = alternate({"changed": partial(rate, changed), "usual": partial(rate, usual)}, bench.rounds)
    yield Row(
        f"{work.mode} {work.model}, batch {work.batch}: {title}", rates["changed"], rates["usual"], "images/s", least
    )


def int8(bench: Bench) -> Iterator[Row]:
    work = Work("infer", "resnet50", 256, 300)
    return beside_itself("int8 / fp16", work, ["--precision", "int8"], ["--precision", "fp16"], 1.5, bench)


def real_input(bench: Bench) -> Iterator[Row]:
    usual = ["--precision", bench.precision]
    # The rehearsal has no nvJPEG.
    real = [*usual, "--data", "sample", "--decoder", "cpu" if bench.is_rehearsal else "gpu"]
    return beside_itself("JPEGs on 8 cores / synthetic", replace(RESNET, steps=100), real, usual, 0.9, bench)


def memory(work: Work, rival: str, most: float, bench: Bench) -> Iterator[Row]:
    """Neither side's varies from run to run."""
    work = bench.sized(replace(work, steps=3))
    ours = bench.ours(*bench.options(work), "--steps", work.steps, "--engine", "tuned")["memory"]["device_peak_bytes"]
    with closing(bench.peer(rival, *bench.options(work))) as peer:
        theirs = peer.time(work.steps)["device_peak_bytes"]
    yield Row(f"train {work.model}: peak memory / {rival}", [ours / 1e9], [theirs / 1e9], "GB", most=most)


def fp8(bench: Bench) -> Iterator[Row]:
    keys = ("vocab_size", "hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads")
    sizes = (64, 32, 64, 4, 2) if bench.is_rehearsal else (128256, 4096, 14336, 32, 8)
    config = dict(zip(keys, sizes, strict=True)) | {"num_hidden_layers": 8, "max_position_embeddings": 8192}
    length, steps = (8, 1) if bench.is_rehearsal else (4096, 10)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        work = ["train", folder, "--engine", "tuned", "--batch", 2, "--sequence-length", length, "--steps", steps]

        def rate(precision: str) -> float:
            return float(bench.ours(*work, "--precision", precision)["throughput"]["value"])

        rates = alternate({precision: partial(rate, precision) for precision in ("fp8", "bf16")}, bench.rounds)
    yield Row("train eight of llama-8b's layers: fp8 / bf16", rates["fp8"], rates["bf16"], "tokens/s", 1.25)


def served(work: Work, bench: Bench) -> dict[str, Any]:
    """`work.batch` users each get `work.steps` replies that are as long as their prompts."""
    lengths = ["--prompt-tokens", work.sequence_length, "--new-tokens", work.sequence_length]
    load = ["--scenario", "server", "--concurrency", work.batch, "--requests", work.batch * work.steps]
    with tempfile.TemporaryDirectory() as folder:
        # The stand-in would take hours over a real model's kernels.
        keys = ("vocab_size", "hidden_size", "intermediate_size", "num_attention_heads", "num_hidden_layers")
        Path(folder, "config.json").write_text(json.dumps(dict(zip(keys, (64, 32, 64, 4, 1), strict=True))))
        model = folder if bench.is_rehearsal else work.model
        return bench.ours("infer", model, "--engine", "tuned", "--precision", bench.precision, *lengths, *load)


def serving_bandwidth(bench: Bench) -> Iterator[Row]:
    """One round, since loading takes far longer than measuring."""
    result = served(bench.sized(Work("infer", "llama-8b", 1, 5, 128)), bench)
    read, peak = result["batching"]["decode_bytes_per_second"], result["peak"]["memory_bytes_per_second"]
    yield Row(
        "serve llama-8b to one user: read in decode / measured bandwidth", [read / 1e9], [peak / 1e9], "GB/s", 0.8
    )


def serving_race(users: int, bench: Bench) -> Iterator[Row]:
    work = bench.sized(Work("generate", "llama-1b", users, 5, 128))
    with closing(bench.peer(EAGER, *bench.options(work))) as peer:
        peer.wait_until_warm()
        contenders = {
            "tuned": lambda: float(served(work, bench)["throughput"]["value"]),
            "transformers": lambda: float(peer.time(work.steps)["rate"]),
        }
        rates = alternate(contenders, bench.rounds)
    title = f"serve {work.model}, {work.batch} at once: `tuned` / `transformers`, compiled, with a static cache"
    yield Row(title, rates["tuned"], rates["transformers"], "tokens/s", 1.5)


def cold_start(bench: Bench) -> Iterator[Row]:
    """One round, since the peer takes minutes."""
    options = bench.options(bench.sized(RESNET))
    with tempfile.TemporaryDirectory() as empty:
        caches = {name: f"{empty}/{name}" for name in ("GRADMARK_CACHE", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")}
        under = ["env", *(f"{name}={folder}" for name, folder in caches.items())]
        ours = bench.ours(*options, "--steps", 1, "--engine", "tuned", under=under)["window"]["first_step_seconds"]
        with closing(bench.peer(COMPILED, *options, **caches)) as peer:
            theirs = peer.time(1)["first_step_seconds"]
    yield Row(f"train resnet50: to the first step, with nothing cached / {COMPILED}", [ours], [theirs], "s", most=0.3)


RESNET = Work("train", "resnet50", 256, 25)
GPT2 = Work("train", "gpt2", 16, 20, 1024)
BERT = Work("train", "bert-large", 32, 25, 384)
VIT = Work("train", "vit-b16", 128, 30)
LLAMA = Work("train", "llama-1b", 4, 15, 1024)
TRAININGS = (RESNET, BERT, VIT, GPT2, LLAMA)
ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    **{work.model: partial(race, work, "torch", (EAGER,), 0.97) for work in TRAININGS},
    "probe": probe,
    "ready": ready,
    "tuned-resnet50": partial(race, RESNET, "tuned", (COMPILED, JAX), 1.3),
    "tuned-inference": partial(race, Work("infer", "resnet50", 256, 150), "tuned", (COMPILED,), 1.2),
    "tuned-int8": int8,
    "tuned-input": real_input,
    "tuned-memory": partial(memory, RESNET, EAGER, 0.75),
    "tuned-latency": partial(race, Work("infer", "resnet50", 1, 2000), "tuned", (COMPILED,), 1.2),
    "tuned-resnet152": partial(race, Work("train", "resnet152", 128, 25), "tuned", (COMPILED,), 1.2),
    "tuned-inception3": partial(race, Work("train", "inception3", 128, 40), "tuned", (COMPILED,), 1.2),
    "tuned-start": cold_start,
    **{f"tuned-{work.model}": partial(race, work, "tuned", (COMPILED,), 1.15) for work in (GPT2, BERT, VIT)},
    "tuned-llama-1b": partial(race, LLAMA, "tuned", (COMPILED,), 1.1),
    "tuned-llama-memory": partial(memory, LLAMA, COMPILED, 0.8),
    "tuned-fp8": fp8,
    "serve-bandwidth": serving_bandwidth,
    **{f"serve-{users}": partial(serving_race, users) for users in (1, 32)},
}
BATCHES = {
    "torch": [name for name in ROWS if not name.startswith(("tuned", "serve"))],
    "serve": [name for name in ROWS if name.startswith("serve")],
    "tuned": [name for name in ROWS if name.startswith("tuned")],
}


def pretend_gpu(folder: str) -> None:
    gpu = {"name": "stand-in", "uuid": "GPU-10000000", "capability": 90, "memory_mib": 16384}
    (machine := Path(folder, "machine.json")).write_text(json.dumps({"driver": "0", "cuda": 13000, "gpus": [gpu]}))
    os.environ.update(STAND_IN_NVML=str(machine), LD_LIBRARY_PATH=str(BUILD / "tests" / "nvml"))


def describe(bench: Bench) -> str:
    result = bench.ours("infer", "mnist-mlp", "--steps", 1, "--warmup", 0)
    packages = ", ".join(f"{name} {metadata.version(name)}" for name in ("torch", "transformers", "jax"))
    card = f"{result['machine']['gpu']['name']}, driver {result['software'].get('nvidia_driver', 'unknown')}"
    return f"{card}; {packages}; {bench.rounds} rounds"


def out_of_time(*_: object) -> None:
    raise TimeoutError


def run_rows(names: list[str], bench: Bench, deadline: float) -> bool:
    """Returns whether all went well."""
    well = True
    signal.signal(signal.SIGALRM, out_of_time)
    for name in names:
        began = time.monotonic()
        try:
            if began >= deadline:
                raise TimeoutError
            signal.setitimer(signal.ITIMER_REAL, deadline - began)
            for row in ROWS[name](bench):
                print(row.text(), flush=True)
                well &= row.met() or bench.is_rehearsal
        except TimeoutError:
            print(f"| {name} | OUT OF TIME | | | |", flush=True)
            well = False
        except RuntimeError as failure:
            print(f"error: {failure}", file=sys.stderr)
            print(f"| {name} | FAILED | | | |", flush=True)
            well = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(f"  {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    return well


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run gpu", description=__doc__)
    listed = "; ".join(f"`{name}` stands for {', '.join(rows)}" for name, rows in BATCHES.items())
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"default: torch. {listed}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=8, help="when to stop, however many rows are left")
    parser.add_argument("--rehearse", action="store_true", help="with no GPU, to see that every row runs")
    args = parser.parse_args()
    names = list(dict.fromkeys(name for word in args.rows or ["torch"] for name in BATCHES.get(word, [word])))
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; {listed}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    deadline = time.monotonic() + 60 * args.minutes
    bench = Bench(args.rounds, args.rehearse)
    # The peers' torch, so that both sides use the same libraries.
    os.environ["GRADMARK_TORCH"] = sys.executable
    with tempfile.TemporaryDirectory() as folder:
        if args.rehearse:
            pretend_gpu(folder)
            print("A rehearsal with no GPU: these figures mean nothing.")
        try:
            print(f"{describe(bench)}\n\n{HEADING}", flush=True)
        except (RuntimeError, metadata.PackageNotFoundError) as failure:
            sys.exit(f"error: {failure}")
        return int(not run_rows(names, bench, deadline))


if __name__ == "__main__":
    sys.exit(main())
