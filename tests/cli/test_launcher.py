"""./gradmark itself."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.machine import ROOT, gradmark


def test_once_built_it_needs_no_tools_and_prints_nothing_of_its_own():
    # With no home to find its packages in, a build that is out of date would start again from nothing.
    subprocess.run([ROOT / "gradmark", "--version"], capture_output=True, check=True)
    done = subprocess.run(
        [ROOT / "gradmark", "--version"],
        env={"PATH": "/usr/bin:/bin", "GRADMARK_BACKEND": "cpu"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert (done.stdout, done.stderr) == (gradmark("--version").stdout, "")


@pytest.mark.full
def test_it_sets_itself_up_with_only_python(tmp_path):
    shutil.copytree(ROOT, tmp_path / "a checkout", ignore=shutil.ignore_patterns("build", ".git"))
    (tools := tmp_path / "bin").mkdir()
    (tools / "python3").symlink_to(Path(sys.executable).resolve())
    path = f"{tools}:/usr/bin:/bin"
    assert not any(shutil.which(name, path=path) for name in ("micromamba", "mamba", "conda"))
    command = [tmp_path / "a checkout" / "gradmark", "train", "resnet50", "--data", "sample", "--steps", "1"]
    variables = os.environ | {"PATH": path, "GRADMARK_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    shutil.rmtree(tmp_path / "cache")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("resnet50 train, tuned")
