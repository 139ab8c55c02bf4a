"""The `torch` engine beside PyTorch eager, and gradmark's own overheads."""

import time
from collections.abc import Iterator
from functools import partial

from harness import GRADMARK, ROOT, Row, Settings, alternate, gradmark, output_of, peer_rate, precisions, rate

# The torch engine runs the peer's own kernels, so its target is a tie; this much is left for the noise of the median.
TIE = 0.95


def against_eager(settings: Settings, mode: str, steps: int) -> Iterator[Row]:
    for precision in precisions():
        work = (mode, "resnet50", "--batch", 16, "--precision", precision, "--warmup", 2, "--steps", steps)
        ours, theirs = partial(rate, *work, "--engine", "torch"), partial(peer_rate, "torch_peer.py", *work)
        figures = alternate({"torch": ours, "eager": theirs}, settings.rounds)
        yield Row(f"{mode} {precision}: `torch` / PyTorch eager", figures["torch"], figures["eager"], "images/s", TIE)


def train(settings: Settings) -> Iterator[Row]:
    return against_eager(settings, "train", steps=4)


def infer(settings: Settings) -> Iterator[Row]:
    return against_eager(settings, "infer", steps=8)


def models(settings: Settings) -> Iterator[Row]:
    for model, unit, options in (
        ("bert-base", "sequences/s", "--batch 4 --sequence-length 128 --warmup 1 --steps 2"),
        ("gpt2", "tokens/s", "--batch 1 --sequence-length 256 --warmup 1 --steps 2"),
        ("imdb-bilstm", "sequences/s", "--batch 32 --sequence-length 100 --warmup 10 --steps 50"),
        ("mnist-mlp", "images/s", "--batch 128 --warmup 50 --steps 300"),
    ):
        work = ("train", model, *options.split())
        ours, theirs = partial(rate, *work, "--engine", "torch"), partial(peer_rate, "torch_peer.py", *work)
        figures = alternate({"torch": ours, "eager": theirs}, settings.rounds)
        yield Row(f"train {model}: `torch` / PyTorch eager", figures["torch"], figures["eager"], unit, TIE)


def telemetry(settings: Settings) -> Iterator[Row]:
    def percent() -> float:
        return float(gradmark("infer", "resnet18", "--duration", "3s")["telemetry"]["sampler_percent"])

    figures = alternate({"sampler": percent}, settings.rounds)
    yield Row("sampling, with no GPU / its limit", figures["sampler"], [1] * settings.rounds, "% of a core", most=1)


def start(settings: Settings) -> Iterator[Row]:
    def milliseconds(program: object) -> float:
        began = time.perf_counter()
        output_of([program, "--help"])
        return 1000 * (time.perf_counter() - began)

    programs = {"binary": partial(milliseconds, GRADMARK), "launcher": partial(milliseconds, ROOT / "gradmark")}
    figures = alternate(programs, settings.rounds)
    added = [launcher - binary for launcher, binary in zip(figures["launcher"], figures["binary"], strict=True)]
    yield Row("`gradmark --help` / its limit", figures["binary"], [50] * settings.rounds, "ms", most=1)
    yield Row("what `./gradmark` adds / its limit", added, [100] * settings.rounds, "ms", most=1)
