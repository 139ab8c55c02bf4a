"""Each way to install, run where neither the checkout nor its environment can be seen."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.machine import BUILD, ROOT, finish, gradmark, need, start, words

pytestmark = pytest.mark.full

PREFIX = (BUILD / "env").resolve()
# Other tests get an empty cache. These use the one that the build came from.
CACHE = {"GRADMARK_CACHE": str(PREFIX.parent.parent)}
# GRADMARK_TRY="train mnist-mlp --steps 2" is quicker, while working on the packaging itself.
TRIAL = os.environ.get("GRADMARK_TRY", "suite quick").split()
SANDBOX = ["bwrap", "--unshare-all", "--die-with-parent", "--uid", 54321, "--gid", 0, "--clearenv"]
SANDBOX += ["--proc", "/proc", "--dev", "/dev", "--ro-bind", "/sys", "/sys", "--tmpfs", "/tmp", "--chdir", "/tmp"]
# RHEL 8's glibc, and nothing else: not even a shell.
ONLY_GLIBC = ["--ro-bind", PREFIX / "x86_64-conda-linux-gnu" / "sysroot" / "lib64", "/lib64"]
SYSTEM = [word for name in ("usr", "bin", "lib", "lib64", "etc") for word in ("--ro-bind", f"/{name}", f"/{name}")]
TWO_RANKS = ["--oversubscribe", "--bind-to", "none", "-n", 2]
OVER_MPI = ["train", "mnist-mlp", "--steps", 2, "--collectives", "mpi"]


@pytest.fixture(autouse=True)
def _bubblewrap(tmp_path):
    need(shutil.which("bwrap"), "bubblewrap is not installed")
    yield
    # Each is over a gigabyte.
    shutil.rmtree(tmp_path, ignore_errors=True)


def run(program, *arguments, **options):
    return finish(start(*arguments, program=program, **options), timeout=3600).stdout


def inside(mounts, *command):
    return run(*SANDBOX, *mounts, "--remount-ro", "/", *command)


def assert_it_measures(mounts, *program):
    measured = json.loads(inside(mounts, *program, *TRIAL, "--json"))
    assert {result["status"] for result in measured} == {"valid"}


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    yield Path(run(ROOT / "packaging" / "package.sh", "tarball", folder, env=CACHE | {"PIGZ": "-1"}).strip())
    shutil.rmtree(folder)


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
    run(micromamba, "create", "--yes", "--prefix", prefix, "-c", channel, "-c", "conda-forge", "gradmark")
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


@pytest.fixture
def buildah(tmp_path):
    need(os.geteuid() == 0 and shutil.which("buildah") and shutil.which("debootstrap"), "it needs root and buildah")

    def call(*arguments):
        return run("buildah", "--root", tmp_path / "images", "--runroot", tmp_path / "run", *arguments).strip()

    yield call
    call("rm", "--all")


def build_image(buildah, tarball):
    """On a base from Debian's packages, so that no image registry is needed."""
    base = os.environ.get("GRADMARK_DEBIAN", "debian")
    if not Path(base).exists():
        run("debootstrap", "--variant=minbase", "bookworm", base)
    empty = buildah("from", "scratch")
    buildah("add", empty, base, "/")
    buildah("commit", "--rm", empty, "base")
    shutil.copytree(ROOT / "packaging", "context/packaging")
    Path("context/dist").mkdir()
    shutil.copy(tarball, "context/dist")
    choices = ["--build-arg", "BASE=localhost/base", "--build-arg", "FILES=tarball", "--isolation", "chroot"]
    buildah("build", "--pull-never", "-f", "context/packaging/Containerfile", *choices, "-t", "gradmark", "context")


def test_the_image_runs_as_anyone_and_as_an_mpijob(buildah, tarball):
    build_image(buildah, tarball)
    config = json.loads(buildah("inspect", "--type", "image", "gradmark"))["OCIv1"]["config"]
    top = Path(buildah("mount", buildah("from", "--pull-never", "gradmark")))
    folders = [top / name for name in ("bin", "etc", "lib", "lib64", "opt", "run", "sbin", "usr")]
    image = [word for folder in folders for word in ("--ro-bind", folder, f"/{folder.name}")]
    image += [word for variable in config["Env"] for word in ("--setenv", *variable.split("=", 1))]
    assert_it_measures(image, *config["Entrypoint"])
    old = ["python", "/opt/benchmarks/tf_cnn_benchmarks.py", "--num_batches=2", "--batch_size=2", "--device=cpu"]
    assert "total images/sec" in inside(image, *config["Entrypoint"], *old)

    # What the operator does: one key pair for the job, sshd in the worker, and mpirun in the launcher.
    keys = "mkdir /tmp/k && ssh-keygen -q -N '' -f /tmp/k/id_rsa && cp /tmp/k/id_rsa.pub /tmp/k/authorized_keys"
    shutil.copytree(top / "etc" / "gradmark", "etc")
    Path("etc/ssh").symlink_to("/tmp/k")
    worker = "/usr/sbin/sshd -e -f /etc/gradmark/sshd_config"
    launcher = " ".join(words("mpirun --host 127.0.0.2:2", *TWO_RANKS, "gradmark", *OVER_MPI))
    pod = [*image, "--ro-bind", "etc", "/etc/gradmark", "--uid", config["User"], "--setenv", "HOME", "/tmp"]
    said = inside(pod, "sh", "-c", f"{keys} && {worker} -E /tmp/log && {launcher} && cat /tmp/log")
    assert "2 ranks" in said
    assert "Accepted publickey" in said
