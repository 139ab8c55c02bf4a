"""Works out which files of a conda environment some programs need at run time."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

OLDEST_GLIBC = (2, 28)
# glibc and NVIDIA's driver come from the machine.
OF_THE_MACHINE = re.compile(r"(ld-linux-x86-64|lib(c|m|mvec|dl|rt|pthread|util|resolv|anl|cuda|nvidia-ml))\.so\.\d")
LIBRARY = re.compile(r"(targets/[^/]+/)?lib/(?!stubs/).*\.so(\.\d+)*")
SETTINGS = re.compile(r"etc/(.*-mca-params\.conf|prte.*|libibverbs\.d/.*|ucx/.*)|share/(openmpi|pmix|prte)/.*")
# Large, and never loaded by name. One that is linked is taken all the same.
NEVER_LOADED = re.compile(
    r"lib(mkl_(blacs|cdft|scalapack|tbb|rt|.*ilp64)|mpi_|oshmem|ompd|protoc|hwy_|ucx_perftest|nvblas|ibmad|ibnetdisc)"
)
# By gradmark itself, where the environment has them.
S3_LIBRARY = "libaws-c-s3.so.1.0"
LOADED_BY_NAME = ("libnvrtc.so.??", "libnvjpeg.so.??", S3_LIBRARY)
LOADED_BY_MKL_RT = re.compile(r"libmkl_(gf_lp64|intel_thread|sequential)")


class PackagingError(Exception):
    """Its arguments are the cause and the way out."""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    build: str
    licence: str
    url: str
    files: tuple[str, ...]
    depends: tuple[str, ...]
    # In the package manager's cache. Only there are the licence texts.
    unpacked: Path


def packages_of(prefix: Path) -> dict[str, Package]:
    records = [json.loads(file.read_bytes()) for file in sorted((prefix / "conda-meta").glob("*.json"))]
    return {
        record["name"]: Package(
            record["name"],
            record["version"],
            record["build"],
            record.get("license") or "not stated",
            record["url"],
            tuple(record["files"]),
            tuple(record["depends"]),
            Path(record["extracted_package_dir"]),
        )
        for record in records
    }


@cache
def needed_by(file: Path) -> list[str]:
    with file.open("rb") as stream:
        # Some files that are named like libraries are linker scripts.
        if stream.read(4) != b"\x7fELF":
            return []
    return subprocess.check_output(["patchelf", "--print-needed", file], text=True).split()


def with_link_targets(file: Path) -> list[Path]:
    chain = [file]
    while chain[-1].is_symlink():
        target = chain[-1].parent / chain[-1].readlink()
        chain.append(target.parent.resolve() / target.name)
    return chain


def linked(program: Path, prefix: Path) -> set[Path]:
    """The program, and every library and symbolic link that the loader follows from it."""
    files = with_link_targets(program)
    for file in files:
        if file.is_symlink():
            continue
        for name in needed_by(file):
            if OF_THE_MACHINE.fullmatch(name):
                continue
            found = [folder / name for folder in (prefix / "lib", file.parent) if (folder / name).exists()]
            if not found:
                raise PackagingError(f"{file.name} needs {name}, which is not in {prefix}", "add it to environment.yml")
            files.extend(step for step in with_link_targets(found[0]) if step not in files)
    return set(files)


def may_be_loaded(name: str, has_mkl_rt: bool) -> bool:
    return not NEVER_LOADED.match(name) and (has_mkl_rt or not LOADED_BY_MKL_RT.match(name))


def refuse_newer_glibc(packages: Iterable[Package]) -> None:
    for package in packages:
        for wanted in package.depends:
            if (found := re.match(r"__glibc >=(\d+)\.(\d+)", wanted)) and (int(found[1]), int(found[2])) > OLDEST_GLIBC:
                raise PackagingError(
                    f"{package.name} {package.version} needs {wanted}, and would not start on RHEL 8",
                    "pin an older one in environment.yml",
                )


def runtime_of(programs: list[Path], prefix: Path) -> dict[Path, Package]:
    """The environment's files that the programs need, and whose each is.

    MKL, cuDNN, UCX and others load parts of themselves by name, so a package that is needed gives all its libraries,
    except those that could not load here either, such as MPI's CUDA plug-ins where there is no CUDA.
    """
    owners = {prefix / name: package for package in packages_of(prefix).values() for name in package.files}
    by_name = [file for name in LOADED_BY_NAME for file in (prefix / "lib").glob(name)]
    taken = set().union(*(linked(file, prefix) for file in (*programs, *by_name)))
    while True:
        before = len(taken)
        has_mkl_rt = any(file.name.startswith("libmkl_rt.") for file in taken)
        for package in {owners[file] for file in taken if file in owners}:
            for name in package.files:
                file = prefix / name
                if file in taken or not file.is_file():
                    continue
                if SETTINGS.fullmatch(name):
                    taken.update(with_link_targets(file))
                elif LIBRARY.fullmatch(name) and may_be_loaded(file.name, has_mkl_rt):
                    with suppress(PackagingError):
                        taken |= linked(file, prefix)
        if len(taken) == before:
            break
    if strays := sorted(taken - owners.keys() - set(programs)):
        raise PackagingError(f"{strays[0]} belongs to no package", f"delete {prefix}, and it will be made again")
    runtime = {file: owners[file] for file in sorted(taken) if file in owners}
    refuse_newer_glibc(runtime.values())
    return runtime
