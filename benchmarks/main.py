"""Runs gradmark and its peers alternately, and prints the ratios. Exits 1 if a target is missed."""

import argparse
import sys
import tempfile
from pathlib import Path

import compute
import reports
import scaling
import storage
from harness import ROOT, Settings, UnavailableError

COMPARISONS = {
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
    "ranks": scaling.ranks,
    "projection": scaling.projection,
    "reports": reports.many,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(COMPARISONS), help="default: all")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--scratch", type=Path, default=ROOT / "build", help="a folder on the disk to test; needs 15 GB"
    )
    parser.add_argument(
        "--photos", type=Path, default=ROOT.parent / "shared/data/tfrecord/photos", help="real JPEGs in shards"
    )
    args = parser.parse_args()

    missed = False
    print("| what | ours / theirs, medians | median ratio | range | target |\n|---|---|---|---|---|", flush=True)
    for name in args.names or COMPARISONS:
        with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
            try:
                for row in COMPARISONS[name](Settings(args.rounds, Path(scratch), args.photos)):
                    print(row.text(), flush=True)
                    missed |= not row.met()
            except UnavailableError as reason:
                print(f"| {name} | not run: {reason} | | | |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
