"""What all peers share: their options, and the loop that times their steps.

A peer warms up, times `--steps` steps and prints a line of JSON. With `--serve` it prints `{}` once it is warm, and
then answers each number on stdin by timing that many steps.
"""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Job:
    # Returns the loss where there is one, to check that it stays finite.
    step: Callable[[], float]
    # How many of the model's unit a step handles.
    samples: int
    # To check that the model is gradmark's. Unknown where batch norm has been folded away.
    parameters: int | None = None
    # For steps that are only queued.
    wait: Callable[[], object] = lambda: None
    # Around each timing, for a peer that gives its GPU's memory back in between.
    resume: Callable[[], object] = lambda: None
    pause: Callable[[], object] = lambda: None
    # The most that it held of a GPU's memory in the last timing.
    device_peak_bytes: Callable[[], int | None] = lambda: None


def options(description: str | None, *modes: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("model", nargs="?", default="resnet50")
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--sequence-length", type=int, default=128)
    parser.add_argument("--precision", default="fp32", choices=["fp32", "bf16", "int8"])
    parser.add_argument("--warmup", type=int, default=2)
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--serve", action="store_true")
    return parser


def process_age() -> float:
    start_ticks = int(Path("/proc/self/stat").read_text(encoding="utf-8").rsplit(")", 1)[1].split()[19])
    return time.clock_gettime(time.CLOCK_BOOTTIME) - start_ticks / os.sysconf("SC_CLK_TCK")


def peak_bytes() -> int:
    """As gradmark reads it. getrusage would count the parent's memory before the exec."""
    return 1024 * int(Path("/proc/self/status").read_text(encoding="utf-8").split("VmHWM:")[1].split()[0])


def seconds_for(job: Job, steps: int) -> float:
    start = time.perf_counter()
    values = [job.step() for _ in range(steps)]
    job.wait()
    seconds = time.perf_counter() - start
    if not all(map(math.isfinite, values)):
        sys.exit("the model diverged, so its speed means nothing")
    return seconds


def run(make: Callable[[argparse.Namespace], Job], args: argparse.Namespace) -> None:
    with os.fdopen(os.dup(1), "w") as answers:
        # Libraries and compilers print too.
        os.dup2(2, 1)
        job = make(args)
        first_step = None
        if args.warmup:
            seconds_for(job, 1)
            first_step = process_age()
            seconds_for(job, args.warmup - 1)
        job.pause()
        if args.serve:
            print("{}", file=answers, flush=True)
        step_seconds = 0.0
        for steps in map(int, sys.stdin) if args.serve else [args.steps]:
            job.resume()
            # A short step would feel the caches that others have used meanwhile.
            if 0 < step_seconds < 1:
                seconds_for(job, 1)
            seconds = seconds_for(job, steps)
            device_peak_bytes = job.device_peak_bytes()
            job.pause()
            step_seconds = seconds / steps
            answer = {
                "rate": steps * job.samples / seconds,
                "seconds": seconds,
                "parameters": job.parameters,
                "first_step_seconds": first_step,
                "peak_bytes": peak_bytes(),
                "device_peak_bytes": device_peak_bytes,
            }
            print(json.dumps(answer), file=answers, flush=True)
