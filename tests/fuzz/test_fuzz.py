"""Seeded fuzzing of every parser that we wrote. With $FUZZ_SECONDS, libFuzzer searches each for that long."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from fuzz.seeds import SEEDS
from support.machine import BUILD

ODD = [
    b"0",
    b"-1",
    b"1e308",
    b"2147483648",
    b"9" * 20,
    b"nan",
    b"null",
    b"[]",
    b"{}",
    b",",
    b'"',
    b"\n",
    b"\0",
    b"\xff",
]


def changed(seed, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(seed) + 1)
        end = start + rng.choice([0, 1, 1, 4, 30])
        if rng.random() < 0.4 and (number := re.compile(rb"[\d.]+").search(seed, start)):
            start, end = number.span()
        other = rng.randrange(len(seed) + 1)
        seed = (
            seed[:start]
            + rng.choice([b"", rng.randbytes(1), seed[other : other + 20], *rng.sample(ODD, 3)])
            + seed[end:]
        )
    return seed


@pytest.mark.parametrize("parser", SEEDS)
def test_a_parser_accepts_its_seeds_and_survives_changes_to_them(parser):
    """In the ordinary build, so that it needs no more compiling."""
    seeds, rng = SEEDS[parser](), random.Random(1)
    inputs = seeds + [changed(rng.choice(seeds), rng) for _ in range(1000)]
    done = subprocess.run(
        [BUILD / "tests/gradmark-replay"],
        input=b"".join(b"%d %b" % (len(one), one) for one in inputs),
        env=os.environ | {"FUZZ_PARSER": parser},
        capture_output=True,
        timeout=120,
        check=False,
    )
    assert len(done.stdout) == len(inputs), (done.stderr[-2000:], inputs[len(done.stdout)])
    assert done.stdout.startswith(b"1" * len(seeds))


@pytest.mark.full
@pytest.mark.parametrize("parser", SEEDS)
def test_a_parser_survives_libfuzzer(parser):
    """Under AddressSanitizer and UBSan. An input that fails is left in the test's folder."""
    Path("corpus").mkdir()
    for number, seed in enumerate(SEEDS[parser]()):
        Path(f"corpus/{number}").write_bytes(seed)
    seconds = os.environ.get("FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", "-runs=15000"]
    program = BUILD / "fuzz/tests/gradmark-fuzz"
    size = 16384 if parser == "result" else 4096
    done = subprocess.run(
        [program, "corpus", *length, f"-max_len={size}", "-timeout=20", "-malloc_limit_mb=512"],
        env=os.environ | {"FUZZ_PARSER": parser},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    assert re.search(r"Done \d+ runs" if seconds else "Done 15000 runs", done.stderr)
