import os
import signal
import sys
import tempfile

import pytest
import s3_server
from support import machine
from support.s3 import s3, s3_endpoint, s3_proxy  # noqa: F401

# PyPI's build needs CUDA, and transformers would import it. The tests read only its Tacotron2, which is plain PyTorch.
sys.modules["torchaudio"] = None

# No test may find the user's keys, or reach a cloud. The `s3` fixture puts a server in place of this closed port.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(s3_server.client_variables("http://127.0.0.1:1"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A shared machine may stall, and the load generator then rightly gives no figure. Such a test runs once more."""
    try:
        return (yield)
    except AssertionError as failure:
        if "invalid: the client could not keep up" not in str(failure):
            raise
    os.chdir(tempfile.mkdtemp(dir="."))
    return item.runtest()


def pytest_runtest_setup(item):
    if hasattr(item, "callspec") and item.callspec.params.get("isa") == "avx2" and not machine.HAS_AVX512:
        pytest.skip("with no AVX-512, this is the native case again")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRADMARK_CACHE", str(tmp_path.parent / "cache"))


@pytest.fixture(autouse=True)
def _nothing_left_running():
    """What a failed test started would otherwise slow all the later ones."""
    machine.started.clear()
    yield
    for process in machine.started:
        process.kill()


@pytest.fixture(autouse=True)
def _bounded():
    """For ./check --gpu, where a case that hangs must not take the others' time."""
    if seconds := int(os.environ.get("GRADMARK_CASE_SECONDS", 0)):
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"it took over {seconds} s"))
        signal.alarm(seconds)
    yield
    signal.alarm(0)


@pytest.fixture(scope="session")
def shared():
    folder = machine.ROOT.parent / "shared" / "data"
    machine.need(folder.is_dir(), f"{folder} is not there")
    return folder


@pytest.fixture(scope="session")
def shards(tmp_path_factory):
    """200 generated images in four shards. Tests must not change it."""
    folder = tmp_path_factory.mktemp("shards")
    machine.gradmark("data", "generate", folder, "--images", 200, "--shard-size", "5.5MB", "--classes", 10)
    return folder
