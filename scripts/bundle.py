"""Turns a build into a folder that runs from anywhere."""

from __future__ import annotations

import mmap
import shutil
import subprocess
from pathlib import Path

from notices import notices
from runtime import Package, PackagingError, runtime_of

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ("bin/gradmark", "libexec/gradmark-worker")
MPI_PROGRAMS = ("bin/mpirun", "bin/prted", "bin/prterun")
NOTICES = "share/doc/gradmark/THIRD-PARTY-NOTICES.txt"
# Some libraries have their own folder written into them. The image has them here; elsewhere gradmark-mpirun says.
IN_THE_IMAGE = b"/opt/gradmark/runtime"


def install_programs(build: Path, tree: Path, search_path: str) -> dict[Path, Package]:
    """Installs gradmark's own files, and returns those of the build's environment that they need."""
    prefix = (build / "env").resolve()
    subprocess.run([prefix / "bin" / "cmake", "--install", build, "--prefix", tree], check=True, stdout=subprocess.PIPE)
    for name in PROGRAMS:
        # RPATH, unlike RUNPATH, goes before the LD_LIBRARY_PATH that a cluster's modules set.
        subprocess.run(["patchelf", "--force-rpath", "--set-rpath", search_path, tree / name], check=True)
        # What is left is in messages that name a header. Strings may share their ends, so nothing can move.
        (tree / name).write_bytes((tree / name).read_bytes().replace(bytes(prefix), b"/" * len(bytes(prefix))))
    return runtime_of([tree / name for name in PROGRAMS] + [prefix / name for name in MPI_PROGRAMS], prefix)


def move_prefix(file: Path, old: bytes, new: bytes) -> None:
    """As conda does: a string in a binary keeps its length, and is padded at its end."""
    if file.stat().st_size == 0:
        return
    with file.open("r+b") as stream, mmap.mmap(stream.fileno(), 0) as content:
        if (start := content.find(old)) < 0:
            return
        if content.find(b"\0") >= 0:
            if len(new) > len(old):
                raise PackagingError(f"the path {old.decode()} is too short to replace", "set a longer GRADMARK_CACHE")
            while start >= 0:
                end = content.find(b"\0", start)
                content[start:end] = content[start:end].replace(old, new).ljust(end - start, b"\0")
                start = content.find(old, end)
            return
    file.write_bytes(file.read_bytes().replace(old, new))


def bundle(build: Path, tree: Path) -> None:
    prefix = (build / "env").resolve()
    runtime = install_programs(build, tree, "$ORIGIN/../runtime/lib:$ORIGIN/../runtime/lib/libibverbs")
    (tree / NOTICES).write_text(notices(prefix, runtime.values()), encoding="utf-8")
    for file, package in runtime.items():
        copy = tree / "runtime" / file.relative_to(prefix)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy, follow_symlinks=False)
        if not copy.is_symlink():
            copy.chmod(0o755 if file.stat().st_mode & 0o100 else 0o644)
            # With no list of drivers, InfiniBand would go unseen. So the machine's own /etc/libibverbs.d is read.
            move_prefix(copy, bytes(prefix), b"" if package.name == "rdma-core" else IN_THE_IMAGE)
    shutil.copy(ROOT / "packaging" / "mpirun.sh", tree / "bin" / "gradmark-mpirun")
