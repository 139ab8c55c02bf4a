"""Packages a build against PyPI's torch wheel. scripts/slim.sh runs this, and packaging/package.sh says how.

Usage: package_slim.py BUILD_FOLDER OUT tarball|tests|wheel...
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bundle import NOTICES, PROGRAMS, ROOT
from notices import notices
from package import explained, version_of
from runtime import OF_THE_MACHINE, S3_LIBRARY, PackagingError, needed_by, packages_of, refuse_newer_glibc
from tar_xz import write_tar_xz

OF_THE_WHEEL = re.compile(r"lib(torch.*|c10.*|cudart|cudnn)\.so.*")
# Small enough to be carried to any machine. What a run on a GPU does not need belongs in a package of its own.
MOST_BYTES = 60_000_000
TEST_PROGRAMS = (
    "tests/gradmark-cuda-tests",
    "tests/gradmark-cuda-oracle-driver",
    # These are for a rehearsal with no GPU.
    "tests/gradmark-device-tests",
    "tests/gradmark-oracle-driver",
    "tests/stand-in/bin/gradmark",
    "tests/stand-in/libexec/gradmark-worker",
    "tests/nvml/libnvidia-ml.so.1",
)
TEST_SOURCES = (
    "check",
    "pyproject.toml",
    "scripts/gpu.sh",
    "scripts/namespaces.py",
    "scripts/s3_server.py",
    "tests/conftest.py",
    "tests/gpu/*.py",
    "tests/oracle/*.py",
    "tests/support/*.py",
    "benchmarks/run",
    "benchmarks/gpu.py",
    "benchmarks/harness.py",
    "benchmarks/warm_process.py",
    "benchmarks/peers/*.py",
)


def libraries_of(programs: Sequence[Path], prefix: Path) -> dict[str, Path]:
    """The environment's libraries that the programs load, by the names that they are asked for by."""
    found = {S3_LIBRARY: (prefix / "lib" / S3_LIBRARY).resolve()}
    files = [*programs, *found.values()]
    for file in files:
        for name in needed_by(file):
            if name in found or OF_THE_MACHINE.fullmatch(name) or OF_THE_WHEEL.fullmatch(name):
                continue
            if not (library := (prefix / "lib" / name).resolve()).is_file():
                raise PackagingError(f"{file.name} needs {name}, which is not in {prefix}", "add it to environment.yml")
            if library in files:
                raise PackagingError(f"{name} is also asked for by another name, and would be loaded twice", "link one")
            found[name] = library
            files.append(library)
    return found


def refuse_mixed_headers(build: Path, prefix: Path) -> None:
    """The environment has a LibTorch too, whose headers would stand in for any that the wheel lacks."""
    used = subprocess.check_output([prefix / "bin" / "ninja", "-C", build, "-t", "deps"], text=True)
    if stray := re.search(rf"{re.escape(str(prefix))}/include/((ATen|c10|torch)/.*)", used):
        raise PackagingError(f"this release of torch has no {stray[1]}", "build for a later one")


def hide_openssl(folder: Path) -> None:
    """The S3 library brings it. Under its usual name, the system's libcurl would take it for the system's own."""
    for usual in list(folder.glob("libcrypto.so.*")):
        own = usual.rename(folder / usual.name.replace("libcrypto", "libcrypto-gradmark"))
        subprocess.run(["patchelf", "--set-soname", own.name, own], check=True)
        for file in folder.iterdir():
            if usual.name in needed_by(file):
                subprocess.run(["patchelf", "--replace-needed", usual.name, own.name, file], check=True)


def relocate(tree: Path, programs: Sequence[str], libraries: dict[str, Path], prefix: Path, licences: str) -> None:
    """Adds the libraries and their licences, and has the programs look for them there."""
    folder = tree / "runtime" / "lib"
    folder.mkdir(parents=True)
    # Under those names and with no symbolic links, which a wheel cannot hold.
    copies = [Path(shutil.copy(library, folder / name)) for name, library in libraries.items()]
    for file in [*copies, *(tree / name for name in programs)]:
        subprocess.run([prefix / "bin" / "x86_64-conda-linux-gnu-strip", "--strip-unneeded", file], check=True)
        if file not in copies:
            # RPATH, unlike RUNPATH, goes before LD_LIBRARY_PATH, where the wheel's own libraries are.
            search_path = f"$ORIGIN/{os.path.relpath(folder, file.parent)}"
            subprocess.run(["patchelf", "--force-rpath", "--set-rpath", search_path, file], check=True)
        file.write_bytes(file.read_bytes().replace(bytes(prefix), b"/" * len(bytes(prefix))))
        file.chmod(0o755)
    hide_openssl(folder)
    paths = {str(library.relative_to(prefix)) for library in libraries.values()}
    owners = [package for package in packages_of(prefix).values() if paths.intersection(package.files)]
    refuse_newer_glibc(owners)
    (tree / licences).parent.mkdir(parents=True, exist_ok=True)
    (tree / licences).write_text(notices(prefix, owners), encoding="utf-8")


def lay_out_programs(build: Path, tree: Path, prefix: Path) -> None:
    subprocess.run([prefix / "bin" / "cmake", "--install", build, "--prefix", tree], check=True, stdout=subprocess.PIPE)
    relocate(tree, PROGRAMS, libraries_of([build / name for name in PROGRAMS], prefix), prefix, NOTICES)


def lay_out_tests(build: Path, tree: Path, prefix: Path) -> None:
    files = {name: build / name for name in TEST_PROGRAMS}
    files["tests/stand-in/libexec/torch-wheel"] = build / "libexec" / "torch-wheel"
    files |= {str(file.relative_to(ROOT)): file for pattern in TEST_SOURCES for file in ROOT.glob(pattern)}
    for name, file in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, tree / name)
    packed = libraries_of([build / name for name in PROGRAMS], prefix)
    needed = libraries_of([build / name for name in TEST_PROGRAMS], prefix)
    own = {name: library for name, library in needed.items() if name not in packed}
    relocate(tree, TEST_PROGRAMS, own, prefix, "tests/THIRD-PARTY-NOTICES.txt")


def make_wheel(tree: Path, version: str, torch: str, out: Path) -> Path:
    version = f"{version}+torch{torch}"
    tag = "py3-none-manylinux_2_28_x86_64"
    folder = tree.with_name("wheel")
    shutil.copytree(tree, folder / "gradmark")
    shutil.copy(ROOT / "packaging" / "wheel_main.py", folder / "gradmark" / "__init__.py")
    (about := folder / f"gradmark-{version}.dist-info").mkdir()
    texts = {
        "METADATA": f"Metadata-Version: 2.4\nName: gradmark\nVersion: {version}\nLicense-Expression: Apache-2.0\n"
        f"Summary: How fast a machine trains and serves neural networks\nRequires-Dist: torch=={torch}\n",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: gradmark\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": "[console_scripts]\ngradmark = gradmark:main\n",
    }
    for name, text in texts.items():
        (about / name).write_text(text, encoding="utf-8")
    subprocess.run(
        [sys.executable, "-m", "wheel", "pack", folder, "-d", tree.parent], check=True, stdout=subprocess.PIPE
    )
    name = f"gradmark-{version}-{tag}.whl"
    return (tree.parent / name).replace(out / name)


def main(build: Path, out: Path, kinds: Sequence[str]) -> None:
    prefix = (build / "env").resolve()
    refuse_mixed_headers(build, prefix)
    version, torch = version_of(build), (build / "libexec" / "torch-wheel").read_text(encoding="utf-8").split()[0]
    top = f"gradmark-{version}-torch{torch}-linux-x86_64"
    out.mkdir(parents=True, exist_ok=True)
    os.umask(0o022)
    # Beside the outcome, so that it arrives whole, by renaming, or not at all.
    with tempfile.TemporaryDirectory(prefix=".gradmark-", dir=out) as scratch:
        trees = {"tarball": Path(scratch, "programs"), "tests": Path(scratch, "tests")}
        lay_out_programs(build, trees["tarball"], prefix)
        if "tests" in kinds:
            lay_out_tests(build, trees["tests"], prefix)
        packed = []
        for kind, name in (("tarball", f"{top}.tar.xz"), ("tests", f"{top}-tests.tar.xz")):
            if kind in kinds:
                packed.append(Path(scratch, name))
                write_tar_xz(trees[kind], top, packed[-1], build / "compressed" / kind)
        if (size := sum(file.stat().st_size for file in packed)) > MOST_BYTES:
            raise PackagingError(
                f"the tarballs have grown to {size / 1e6:.1f} MB, and the limit is {MOST_BYTES / 1e6:.0f} MB",
                "move what a run on a GPU does not need into a package of its own",
            )
        for file in packed:
            digest = hashlib.sha256(file.read_bytes()).hexdigest()
            (out / f"{file.name}.sha256").write_text(f"{digest}  {file.name}\n", encoding="utf-8")
            print(file.replace(out / file.name))
        if "wheel" in kinds:
            print(make_wheel(trees["tarball"], version, torch, out))


if __name__ == "__main__":
    with explained():
        main(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), sys.argv[3:])
