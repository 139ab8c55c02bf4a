"""The tarball, the conda package and the install from git, each run where the checkout cannot be seen."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from install.sandbox import CACHE, PREFIX, assert_it_measures, inside, run
from support.machine import ROOT, gradmark, words

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("large_files")]

# RHEL 8's glibc, and nothing else: not even a shell.
ONLY_GLIBC = ["--ro-bind", PREFIX / "x86_64-conda-linux-gnu" / "sysroot" / "lib64", "/lib64"]
SYSTEM = [word for name in ("usr", "bin", "lib", "lib64", "etc") for word in ("--ro-bind", f"/{name}", f"/{name}")]
TWO_RANKS = ["--oversubscribe", "--bind-to", "none", "-n", 2]
OVER_MPI = ["train", "mnist-mlp", "--steps", 2, "--collectives", "mpi"]


def test_the_tarball_needs_only_an_old_glibc(tarball):
    run("sha256sum", "--check", f"{tarball}.sha256", cwd=tarball.parent)
    run("tar", "-xf", tarball)
    (tree,) = Path.cwd().iterdir()
    mount, program = ["--ro-bind", tree, "/any where"], "/any where/bin/gradmark"
    assert inside(ONLY_GLIBC + mount, program, "--version") == gradmark("--version").stdout
    assert_it_measures(ONLY_GLIBC + mount, program)
    # MKL loads other libraries for another instruction set, and ONNX Runtime is not in the suite.
    inside(ONLY_GLIBC + mount, program, "infer", "mnist-mlp", "--steps", 2, "--engine", "onnxruntime")
    inside(ONLY_GLIBC + mount, program, "train", "mnist-mlp", "--steps", 2, "--engine", "torch", "--isa", "avx2")
    mount = ["--ro-bind", tree, "/g", "--setenv", "HOME", "/tmp"]
    assert "2 ranks" in inside(SYSTEM + mount, "/g/bin/gradmark-mpirun", *TWO_RANKS, "/g/bin/gradmark", *OVER_MPI)

    assert not [file for file in tree.rglob("*") if not file.exists() or file.suffix in (".h", ".a")]
    assert not [
        file for file in tree.rglob("*") if re.fullmatch(r"nvcc|ptxas|cicc|cc1plus|.*g\+\+|python.*", file.name)
    ]
    assert subprocess.run(words("grep", "-rlF", PREFIX, tree), capture_output=True, check=False).stdout == b""
    notices = (tree / "share" / "doc" / "gradmark" / "THIRD-PARTY-NOTICES.txt").read_text()
    for wanted in ("libtorch", "Intel Simplified Software License", "GCC RUNTIME LIBRARY EXCEPTION", "d3-array"):
        assert wanted in notices


def test_the_conda_package_installs_from_a_local_channel(tmp_path):
    channel = run(ROOT / "packaging" / "package.sh", "conda", "dist", env=CACHE).strip()
    script = 'root=$0; source "$root/scripts/setup.sh"; environment "$root/packaging"'
    # The machine's own comes first, since it knows the machine's mirrors and certificates.
    micromamba = shutil.which("micromamba") or Path(
        run("bash", "-c", script, ROOT, env=CACHE).strip(), "bin", "micromamba"
    )
    prefix = tmp_path / "installed"
    channels, no_driver = ["-c", channel, "-c", "conda-forge"], {"CONDA_OVERRIDE_CUDA": "12.9"}
    run(micromamba, "create", "--yes", "--prefix", prefix, *channels, "gradmark", env=no_driver)
    assert_it_measures([*ONLY_GLIBC, "--ro-bind", prefix, prefix], prefix / "bin" / "gradmark")


def test_one_command_installs_from_a_git_url(tmp_path):
    (line,) = [line for line in (ROOT / "docs" / "installing.md").read_text().splitlines() if line.startswith("git cl")]
    (home := tmp_path / "home").mkdir()
    run("sh", "-c", line.replace("URL", ROOT.as_uri()).replace("~", str(home)), env=CACHE)
    shutil.rmtree("gradmark")
    mounts, program = [*ONLY_GLIBC, "--ro-bind", home, home], home / ".local" / "bin" / "gradmark"
    assert f"commit {run('git', '-C', ROOT, 'rev-parse', 'HEAD')[:12]}" in inside(mounts, program, "--version")
    assert_it_measures(mounts, program)
    assert (home / ".local" / "share" / "man" / "man1" / "gradmark.1").read_text().startswith(".TH")
