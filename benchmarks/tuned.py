"""The `tuned` engine beside the fastest peer for each work, and beside the machine's own limits."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import rivals
from harness import Row, Settings, UnavailableError, alternate, cpu_fact, gradmark, output_of, precisions
from heat import fastest
from rivals import ALLOCATORS, COMPILED, EAGER, ONNX_RUNTIME, OPENVINO, TENSORFLOW, XLA, Rival, Work

Result = dict[str, Any]


@dataclass(frozen=True)
class Race:
    work: Work
    rivals: tuple[Rival, ...]
    # For each precision.
    targets: Mapping[str, float]
    # A peer takes up to a minute to start on the largest models, so their heats try only one.
    allocators: tuple[str, ...] = tuple(ALLOCATORS)


TRAINERS = (EAGER, COMPILED, TENSORFLOW, XLA)
SERVERS = (ONNX_RUNTIME, OPENVINO, COMPILED)
RESNET50 = Work("train", "resnet50", batch=16, steps=1)
HAS_VNNI = "vnni" in cpu_fact("flags")

RACES = {
    "resnet50": Race(RESNET50, (*TRAINERS, rivals.EAGER_NCHW), {"fp32": 1.5, "bf16": 1.4}),
    "resnet50-infer": Race(
        Work("infer", "resnet50", 16, 2), (*SERVERS, rivals.OPENVINO_STREAMS), {"fp32": 1.2, "bf16": 1}
    ),
    "resnet50-int8": Race(
        Work("infer", "resnet50", 16, 4),
        (OPENVINO, rivals.OPENVINO_STREAMS),
        {"int8": 1 if HAS_VNNI else 0},
        ("glibc",),
    ),
    "resnet50-latency": Race(Work("infer", "resnet50", 1, 20), SERVERS, {"fp32": 1}),
    "resnet152": Race(Work("train", "resnet152", 8, 1), TRAINERS, {"fp32": 1.4}, ("glibc",)),
    "vgg16": Race(Work("train", "vgg16", 8, 1), TRAINERS, {"fp32": 1.4}, ("glibc",)),
    "bert-base": Race(Work("train", "bert-base", 8, 1, sequence_length=128), TRAINERS, {"fp32": 1.2}, ("glibc",)),
    "llama-135m": Race(
        Work("train", "llama-135m", 1, 1, sequence_length=512), (EAGER, COMPILED), {"fp32": 1.2}, ("glibc",)
    ),
    "mnist-mlp": Race(Work("train", "mnist-mlp", 128, 200), TRAINERS, {"fp32": 2}),
}


def works_of(race: Race, settings: Settings) -> Iterator[tuple[Work, list[Rival]]]:
    for precision in (*precisions(settings.isa), "int8"):
        if precision in race.targets:
            work = replace(race.work, precision=precision, isa=settings.isa)
            # ONNX Runtime has no bf16 convolution, and no way to limit its instruction set.
            fits_onnxruntime = precision == "fp32" and not work.narrows_cpu()
            able = [rival for rival in race.rivals if fits_onnxruntime or rival != ONNX_RUNTIME]
            yield work, able


def limit(work: Work) -> list[str]:
    return ["--isa", work.isa] if work.isa else []


def run_tuned(work: Work, *options: object) -> Result:
    """A fresh process. Adds `wall_seconds` to its result."""
    began = time.perf_counter()
    result = gradmark(
        *work.arguments(), "--engine", "tuned", "--warmup", 1, "--steps", work.steps, *limit(work), *options
    )
    return result | {"wall_seconds": time.perf_counter() - began}


def run_eager(work: Work) -> Result:
    """A fresh process with the plain allocator, since those set for speed hold on to more memory."""
    command = [*rivals.peer_command(EAGER, work), "--warmup", 1, "--steps", work.steps]
    began = time.perf_counter()
    result: Result = json.loads(output_of(command, **rivals.peer_variables(work)))
    return result | {"wall_seconds": time.perf_counter() - began}


def peak_gflops(work: Work) -> float:
    peaks = gradmark("probe", *limit(work))["peaks"]
    return next(float(peak["measured"]) for peak in peaks if peak["name"] == "fp32") / 1e9


def keeping(results: list[Result], run: Callable[[], Result], figure: Callable[[Result], float]) -> Callable[[], float]:
    """A contender whose runs serve several rows."""

    def contender() -> float:
        results.append(run())
        return figure(results[-1])

    return contender


def throughput(result: Result) -> float:
    return float(result["throughput"]["value"])


def megabytes(result: Result) -> float:
    return float(result["memory"]["peak_bytes"]) / 1e6


def until_first_step(result: Result) -> float:
    """The whole process less its timed steps: this includes the exit, and the checks that gradmark ends with."""
    return float(result["wall_seconds"] - result["seconds"])


def cost_rows(work: Work, ours: Sequence[Result], eager: Sequence[Result], peaks: list[float]) -> Iterator[Row]:
    title = work.title()
    gflops = [throughput(result) * result["model"]["flops_per_sample"] / 1e9 for result in ours]
    yield Row(f"{title}: direct-convolution FLOPs / the FMA peak", gflops, peaks, "GFLOP/s", 0.8)
    theirs = [result["peak_bytes"] / 1e6 for result in eager]
    yield Row(f"{title}: peak memory / PyTorch eager", list(map(megabytes, ours)), theirs, "MB", most=0.75)
    yield Row(
        f"{title}: whole process with one step / PyTorch eager",
        list(map(until_first_step, ours)),
        list(map(until_first_step, eager)),
        "s",
        most=0.5,
    )
    yield Row(
        f"{title}: the worker's start to the end of its first step / PyTorch eager",
        [result["window"]["first_step_seconds"] for result in ours],
        [result["first_step_seconds"] for result in eager],
        "s",
        most=0.5,
    )


def compare(race: Race, settings: Settings) -> Iterator[Row]:
    for work, able in works_of(race, settings):
        print(f"{work.title()}:", file=sys.stderr)
        ours: list[Result] = []
        eager: list[Result] = []
        has_costs = replace(work, isa=None) == RESNET50
        with fastest(work, able, race.allocators, settings.redo_heats) as peers:
            contenders: dict[str, Callable[[], float]] = {peer.name: peer.rate for peer in peers}
            # In this order, so that `tuned` runs next to the winner and next to the probe.
            contenders["tuned"] = keeping(ours, partial(run_tuned, work), throughput)
            if has_costs:
                contenders["peak GFLOP/s"] = partial(peak_gflops, work)
                contenders["eager's start in s"] = keeping(eager, partial(run_eager, work), until_first_step)
            figures = alternate(contenders, settings.rounds)
        model = ours[0]["model"]
        for peer in peers:
            if peer.parameters not in (None, model["parameters"]):
                raise RuntimeError(f"{peer.name} has {peer.parameters} parameters, and gradmark {model['parameters']}")
        rows = [
            Row(f"{work.title()}: `tuned` / {peer.name}", figures["tuned"], figures[peer.name], model["unit"])
            for peer in peers
        ]
        yield replace(min(rows, key=lambda row: statistics.median(row.ratios())), least=race.targets[work.precision])
        if has_costs:
            yield from cost_rows(work, ours, eager, figures["peak GFLOP/s"])


def photos(settings: Settings) -> Iterator[Row]:
    if not settings.photos.is_dir():
        raise UnavailableError("give --photos a folder of train-* shards")
    # Several times the two batches that are decoded during the warm-up.
    work = replace(RESNET50, steps=6, isa=settings.isa)
    waits = alternate(
        {"% waiting": lambda: 100 * run_tuned(work, "--data", settings.photos)["time_share"]["input"]}, settings.rounds
    )
    yield Row(
        f"{work.title()}, on photos: wait for input / its limit", waits["% waiting"], [1] * settings.rounds, "%", most=1
    )


def linear(settings: Settings) -> Iterator[Row]:
    small, middle, large = (replace(RESNET50, batch=batch, isa=settings.isa) for batch in (8, 40, 80))
    results: dict[Work, list[Result]] = {small: [], large: []}
    contenders = {
        f"ms an image at {work.batch}": keeping(kept, partial(run_tuned, work), lambda r: 1000 / throughput(r))
        for work, kept in results.items()
    }
    at_small, at_large = alternate(contenders, settings.rounds).values()
    title = ", ".join(filter(None, ["train resnet50", settings.isa]))
    yield Row(f"{title}: time for an image at batch 80 / at batch 8", at_large, at_small, "ms", most=1.1)

    # Weights make memory a line that misses the origin, so that takes a third point. It hardly varies between runs.
    between = megabytes(run_tuned(middle))
    upper = [(megabytes(result) - between) / (large.batch - middle.batch) for result in results[large]]
    lower = [(between - megabytes(result)) / (middle.batch - small.batch) for result in results[small]]
    yield Row(f"{title}: memory for a further image, batch 40 to 80 / 8 to 40", upper, lower, "MB", 0.9, 1.1)


def prepare(race: Race, settings: Settings) -> None:
    """Fills the caches of compiled code and exported models."""
    for work, able in works_of(race, settings):
        print(f"preparing {work.title()}", file=sys.stderr)
        if OPENVINO in able:
            rivals.exported(work)
        if COMPILED in able:
            command = [*rivals.peer_command(COMPILED, work), "--warmup", 1, "--steps", 1]
            output_of(command, **rivals.peer_variables(work))


COMPARISONS: dict[str, Callable[[Settings], Iterator[Row]]] = {
    **{name: partial(compare, race) for name, race in RACES.items()},
    "photos": photos,
    "linear": linear,
}
