"""Runs gradmark and its peers alternately, and prints the ratios. Exits 1 if a target is missed or a run fails."""

import argparse
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import checkpoints
import compute
import llm_serving
import object_stores
import reports
import scaling
import storage
import tuned
from harness import HEADING, ROOT, Settings, UnavailableError, cpu_fact
from rivals import versions

COMPARISONS = {
    **tuned.COMPARISONS,
    "train": compute.train,
    "infer": compute.infer,
    "models": compute.models,
    "start": compute.start,
    "telemetry": compute.telemetry,
    "input": storage.pipeline,
    "read": storage.cold_reads,
    "generate": storage.generate,
    "memory": storage.memory,
    "listing": storage.listing,
    "s3": object_stores.shards,
    "s3-memory": object_stores.memory,
    "webdataset": object_stores.webdataset,
    "checkpoint": checkpoints.rates,
    "checkpoint-stall": checkpoints.stalls,
    "checkpoint-memory": checkpoints.memory,
    "ranks": scaling.ranks,
    "shards": scaling.shards,
    "projection": scaling.projection,
    "reports": reports.many,
    **llm_serving.COMPARISONS,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        choices=["tuned", *COMPARISONS],
        help=f"default: all. `tuned` stands for {', '.join(tuned.COMPARISONS)}. For a GPU, see `gpu --help`",
    )
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--isa", choices=["avx2"], help="for `tuned`: limit gradmark and its peers")
    parser.add_argument("--redo-heats", action="store_true", help="for `tuned`: find the fastest peers anew")
    parser.add_argument("--prepare", action="store_true", help="for `tuned`: only compile and export the peers' models")
    parser.add_argument(
        "--llama-bench",
        type=Path,
        help="for `serve-*`: a llama-batched-bench built for this CPU; conda-forge's has no AVX",
    )
    parser.add_argument("--weights-only", action="store_true", help="for `serve-*`: keep our products in fp32")
    parser.add_argument(
        "--scratch", type=Path, default=ROOT / "build", help="a folder on the disk to test; needs 15 GB"
    )
    parser.add_argument(
        "--photos", type=Path, default=ROOT.parent / "shared/data/tfrecord/photos", help="real JPEGs in shards"
    )
    args = parser.parse_args()

    given = args.names or (["tuned"] if args.isa or args.prepare else COMPARISONS)
    names = dict.fromkeys(name for word in given for name in (tuned.COMPARISONS if word == "tuned" else [word]))
    if (args.isa or args.prepare) and (others := [name for name in names if name not in tuned.COMPARISONS]):
        parser.error(f"--isa and --prepare do not apply to {', '.join(others)}; run those without them")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    settings = Settings(
        args.rounds, args.scratch, args.photos, args.isa, args.redo_heats, args.llama_bench, args.weights_only
    )
    if args.prepare:
        for name in names:
            if name in tuned.RACES:
                tuned.prepare(tuned.RACES[name], settings)
        return 0

    missed = False
    print(f"{cpu_fact('model name')}, {len(os.sched_getaffinity(0))} CPUs; {versions()}; {args.rounds} rounds\n")
    print(HEADING, flush=True)
    for name in names:
        began = time.monotonic()
        with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
            try:
                for row in COMPARISONS[name](replace(settings, scratch=Path(scratch))):
                    print(row.text(), flush=True)
                    missed |= not row.met()
            except UnavailableError as reason:
                print(f"| {name} | not run: {reason} | | | |", flush=True)
            except RuntimeError as failure:
                # The comparisons that follow are still worth having.
                print(f"error: {failure}", file=sys.stderr)
                print(f"| {name} | FAILED | | | |", flush=True)
                missed = True
        print(f"  {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
