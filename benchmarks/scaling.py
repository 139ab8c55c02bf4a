"""Two ranks beside their own ceiling and PyTorch's DDP and FSDP2, and the projection beside a slowed link."""

from collections.abc import Iterator
from functools import partial

import namespaces
from harness import Row, Settings, UnavailableError, alternate, gradmark, peer_rate, rate

STEPS = ("--batch", 16, "--warmup", 1, "--steps", 3)
TWO_RANKS = ("train", "resnet50", "--ranks", 2, "--threads", 1, *STEPS)


def ranks(settings: Settings) -> Iterator[Row]:
    contenders = {
        "all-reduce": partial(rate, *TWO_RANKS),
        "none": partial(rate, *TWO_RANKS, "--sync", "none"),
        "ddp": partial(peer_rate, "ddp_peer.py", *STEPS),
    }
    figures = alternate(contenders, settings.rounds)
    yield Row("two one-core ranks / `--sync none`", figures["all-reduce"], figures["none"], "images/s", 0.9)
    yield Row("two one-core ranks / PyTorch DDP over Gloo", figures["all-reduce"], figures["ddp"], "images/s", 1)


def shards(settings: Settings) -> Iterator[Row]:
    work = ("--batch", 1, "--sequence-length", 256, "--warmup", 1, "--steps", 2)
    contenders = {
        "full": partial(rate, "train", "llama-135m", "--ranks", 2, "--threads", 1, "--shard", "full", *work),
        "fsdp": partial(peer_rate, "fsdp_peer.py", *work),
    }
    figures = alternate(contenders, settings.rounds)
    yield Row("llama-135m, `--shard full` / PyTorch's FSDP2 over Gloo", figures["full"], figures["fsdp"], "tokens/s", 1)


def projection(settings: Settings) -> Iterator[Row]:
    """Projects from a run at full speed and the slow link's probed bandwidth; then trains over that link."""
    if not namespaces.available():
        raise UnavailableError("it needs root, for a network namespace")
    with namespaces.slow_loopback("400mbit") as inside:
        bandwidth = gradmark("probe", "--ranks", 2, under=inside)["communication"]["bus_bytes_per_second"]

        def projected() -> float:
            result = gradmark(*TWO_RANKS, "--project", 2, "--project-bandwidth", f"{bandwidth:.0f}B")
            return float(result["projection"]["points"][-1]["value"])

        def measured() -> float:
            return float(gradmark(*TWO_RANKS, under=inside)["throughput"]["value"])

        figures = alternate({"projected": projected, "measured": measured}, settings.rounds)
    yield Row(
        "projected / measured, on a 400 Mbit/s link", figures["projected"], figures["measured"], "images/s", 0.85, 1.15
    )
