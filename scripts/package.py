"""Packages a finished build. packaging/package.sh runs this, and says how.

Usage: package.py tarball|conda|folder BUILD_FOLDER cpu|cuda OUT
"""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bundle import NOTICES, ROOT, bundle, install_programs
from notices import notices
from runtime import PackagingError


def version_of(build: Path) -> str:
    return subprocess.check_output([build / "bin" / "gradmark", "--version"], text=True).split()[1]


def make_folder(build: Path, _variant: str, out: Path, scratch: Path) -> Path:
    bundle(build, scratch / "gradmark")
    return (scratch / "gradmark").rename(out)


def make_tarball(build: Path, variant: str, out: Path, scratch: Path) -> Path:
    name = f"gradmark-{version_of(build)}-{variant}-linux-x86_64"
    bundle(build, scratch / name)
    packed = scratch / f"{name}.tar.gz"
    neutral = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=go-w,a+rX"]
    subprocess.run(["tar", "-c", "-I", "pigz", "-f", packed, *neutral, "-C", scratch, name], check=True)
    digest = hashlib.sha256()
    with packed.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    (out / f"{packed.name}.sha256").write_text(f"{digest.hexdigest()}  {packed.name}\n", encoding="utf-8")
    return packed.replace(out / packed.name)


def make_conda(build: Path, variant: str, out: Path, scratch: Path) -> Path:
    tree, recipe, channel = scratch / "files", scratch / "recipe" / "recipe.yaml", out / "channel"
    runtime = install_programs(build, tree, "$ORIGIN/../lib")
    (tree / NOTICES).write_text(notices((build / "env").resolve(), []), encoding="utf-8")
    # The very libraries of the tarball, so that both give the same figures.
    pins = sorted({f"{package.name} =={package.version} {package.build}" for package in runtime.values()})
    recipe.parent.mkdir()
    recipe.write_text(
        (ROOT / "packaging" / "recipe.yaml").read_text(encoding="utf-8")
        + f"\nrequirements:\n  run: {json.dumps(['__glibc >=2.28', 'libcurl >=8', *pins])}\n",
        encoding="utf-8",
    )
    subprocess.run(
        ["rattler-build", "build", "--recipe", recipe, "--output-dir", channel, "--channel", "conda-forge"],
        env=os.environ | {"GRADMARK_VERSION": version_of(build), "GRADMARK_BACKEND": variant},
        check=True,
        stdout=sys.stderr,
    )
    return channel


def main(kind: str, build: Path, variant: str, out: Path) -> None:
    folder = out.parent if kind == "folder" else out
    folder.mkdir(parents=True, exist_ok=True)
    os.umask(0o022)
    # Beside the outcome, so that it arrives whole, by renaming, or not at all.
    with tempfile.TemporaryDirectory(prefix=".gradmark-", dir=folder) as scratch:
        make = {"tarball": make_tarball, "conda": make_conda, "folder": make_folder}[kind]
        print(make(build, variant, out, Path(scratch)))


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except PackagingError as error:
        sys.exit("error: {}\n       {}".format(*error.args))
    except OSError as error:
        sys.exit(f"error: {error}\n       choose a folder of yours with room to spare")
    except subprocess.CalledProcessError as error:
        sys.exit(f"error: {Path(error.cmd[0]).name} failed with code {error.returncode}; its messages are above")


if __name__ == "__main__":
    with explained():
        main(sys.argv[1], Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4]).resolve())
