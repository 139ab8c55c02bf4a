import shutil
from pathlib import Path

import pytest
from install.sandbox import CACHE, run
from support.machine import ROOT, need


@pytest.fixture
def large_files(tmp_path):
    """For a test that unpacks gigabytes, and runs them in the sandbox."""
    need(shutil.which("bwrap"), "bubblewrap is not installed")
    yield
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture(scope="session")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    yield Path(run(ROOT / "packaging" / "package.sh", "tarball", folder, env=CACHE | {"PIGZ": "-1"}).strip())
    shutil.rmtree(folder)
