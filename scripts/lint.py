"""Runs clang-tidy on every C++ file that has changed, or whose headers or flags have, since it last passed.

Usage: lint.py BUILD_FOLDER CACHE_FOLDER [FILE...]
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# It includes CUDA's headers, so only the CUDA build's check names it.
NEEDS_CUDA = {ROOT / "src/cluster/transports/nccl/present.cpp"}


@cache
def own_includes(file: Path) -> list[Path]:
    names = re.findall(r'^#include "([^"]+)"', file.read_text(encoding="utf-8"), re.MULTILINE)
    # A generated header stands for the file that it is generated from.
    names = [name.replace("example.pb.h", "data/example.proto") for name in names]
    return [path for name in names for folder in ("src", "tests") if (path := ROOT / folder / name).exists()]


def digest_of(file: Path, context: str) -> str:
    files = [file]
    for known in files:
        files.extend(header for header in own_includes(known) if header not in files)
    digest = hashlib.sha256(context.replace(str(ROOT), "").encode())
    for known in files:
        digest.update(bytes(known.relative_to(ROOT)) + b"\0" + known.read_bytes())
    return digest.hexdigest()


def main() -> int:
    build, passed = Path(sys.argv[1]), Path(sys.argv[2])
    passed.mkdir(parents=True, exist_ok=True)
    commands = {entry["file"]: entry["command"] for entry in json.loads((build / "compile_commands.json").read_bytes())}
    sysroot = (build / "env").resolve() / "x86_64-conda-linux-gnu" / "sysroot"
    tidy = ["clang-tidy", "--quiet", "-p", str(build), f"--extra-arg=--sysroot={sysroot}"]
    version = subprocess.check_output(["clang-tidy", "--version"], text=True).splitlines()[:2]
    setup = f"{version} {tidy} {(ROOT / '.clang-tidy').read_text(encoding='utf-8')}"

    def check(file: Path) -> bool:
        stamp = passed / digest_of(file, setup + commands.get(str(file), ""))
        if stamp.exists():
            return True
        done = subprocess.run([*tidy, str(file)], capture_output=True, text=True, check=False)
        if done.returncode == 0:
            stamp.touch()
        else:
            print(done.stdout or done.stderr, flush=True)
        return done.returncode == 0

    everything = {file for folder in ("src", "tests") for file in (ROOT / folder).rglob("*.cpp")} - NEEDS_CUDA
    files = [Path(name).resolve() for name in sys.argv[3:]] or sorted(everything)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(check, files)).count(False)
    print(f"clang-tidy: {len(files) - failures} of {len(files)} files are clean")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
