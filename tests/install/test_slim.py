"""The slim package: how it finds PyPI's torch wheel, and its tarballs and wheel outside the checkout."""

import hashlib
import json
import random
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import tar_xz
from install.sandbox import CACHE, PREFIX, assert_it_measures, inside, run, sandbox
from support.machine import BUILD, GRADMARK, ROOT, finish, gradmark, result, start, words

RUN = ("train", "mnist-mlp", "--batch", 2, "--steps", 1, "--warmup", 0)
SYSTEM = [word for name in ("usr", "bin", "lib", "lib64", "etc") for word in ("--ro-bind", f"/{name}", f"/{name}")]
# A CUDA toolkit there would stand in for what the wheel lacks.
SYSTEM += ["--tmpfs", "/usr/local"]


@pytest.fixture
def marked():
    """This build, with the file that makes its worker a slim package's."""
    for name, file in (("bin", GRADMARK), ("libexec", BUILD / "libexec" / "gradmark-worker")):
        Path(name).mkdir()
        shutil.copy(file, name)
    Path("libexec/torch-wheel").write_text("2.11.0 13.0\n")
    return {"program": Path("bin/gradmark").resolve()}


def wheel_in(site, version="2.11.0+cu130", cuda="'13.0'"):
    (torch := Path(site, "torch").resolve()).mkdir(parents=True)
    (torch / "__init__.py").write_text("raise SystemExit('it must not be imported')")
    (torch / "version.py").write_text(f"__all__ = ['cuda']\n__version__ = '{version}'\ncuda: Optional[str] = {cuda}\n")
    return torch


@pytest.mark.parametrize(
    ("version", "cuda", "found"),
    [
        ("2.11.0+cpu", "None", "is torch 2.11.0 without CUDA"),
        ("2.10.0+cu130", "'13.0'", "is torch 2.10.0 for CUDA 13.0"),
        ("2.11.0+cu128", "'12.8'", "is torch 2.11.0 for CUDA 12.8"),
        ("", "None", "has no version.py that names a release"),
    ],
)
def test_another_wheel_is_named_beside_the_one_that_is_needed(marked, version, cuda, found):
    torch = wheel_in("site", version, cuda)
    told = gradmark(*RUN, env={"GRADMARK_TORCH": "site"}, code=2, **marked).stderr
    assert f"needs PyPI's torch 2.11.0 for CUDA 13, but {torch} {found}" in told
    assert "pip install torch==2.11.0" in told
    assert not list(Path().glob("gradmark-results/*/*.json"))


def test_a_missing_wheel_or_python_is_named(marked):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "venv"], check=True)
    # A folder of that name in the working folder is no wheel.
    wheel_in(".")
    for env, found in [
        ({"PATH": str(Path("venv/bin").resolve())}, "python3 on PATH has no torch"),
        ({"PATH": "/nowhere"}, "cannot start python3"),
        ({"GRADMARK_TORCH": "venv"}, "venv/bin/python3 has no torch"),
        ({"GRADMARK_TORCH": "bin"}, "GRADMARK_TORCH is bin, which holds neither torch nor bin/python3"),
        ({"GRADMARK_TORCH": "absent"}, "cannot start absent"),
    ]:
        assert found in gradmark(*RUN, env=env, code=2, **marked).stderr
    assert "resnet50" in gradmark("models", env={"PATH": "/nowhere"}, **marked).stdout


def test_the_wheel_is_found_through_python_or_by_its_folder(marked):
    torch = wheel_in("a site")
    (torch.parent / "nvidia" / "cu13" / "lib").mkdir(parents=True)
    Path("show").write_text('#!/bin/sh\nprintf "%s\\n" "$@" >shown; exec "$@"\n')
    Path("show").chmod(0o755)
    for env in ({"GRADMARK_TORCH": sys.executable, "PYTHONPATH": str(torch.parent)}, {"GRADMARK_TORCH": f"{torch}/"}):
        assert result(*RUN, "--wrap", "./show", env=env | {"LD_LIBRARY_PATH": "/own"}, **marked)["status"] == "valid"
        assert f"LD_LIBRARY_PATH={torch}/lib:{torch.parent}/nvidia/cu13/lib:/own\n" in Path("shown").read_text()


def test_a_tarball_is_whole_whether_or_not_its_parts_were_kept(tmp_path):
    tree, kept, file = tmp_path / "tree", tmp_path / "kept", tmp_path / "a.tar.xz"
    tree.mkdir()
    contents = {name: random.Random(name).randbytes(size) for name, size in (("a", 300_001), ("b", 7), ("c", 204_800))}
    for changed in ({}, {"c": b"x" * 250_000}):
        for name, content in (contents | changed).items():
            (tree / name).write_bytes(content)
        tar_xz.write_tar_xz(tree, "top", file, kept)
        run("tar", "-xf", file)
        assert {path.name: path.read_bytes() for path in Path("top").iterdir()} == contents | changed
        assert (kept / hashlib.sha256(contents["c"]).hexdigest()).exists() == (not changed)


@pytest.fixture(scope="module")
def slim(tmp_path_factory):
    """The tarball, the tests' tarball and the wheel."""
    folder = tmp_path_factory.mktemp("slim")
    yield [
        Path(line) for line in run(ROOT / "packaging/package.sh", "slim", "--torch", 2.11, folder, env=CACHE).split()
    ]
    shutil.rmtree(folder)


@pytest.fixture
def gpu_machine(slim):
    """The mounts of a machine that has a Python with torch and its test packages, the tarballs, and no more."""
    script = 'root=$0; source $0/scripts/setup.sh; source $0/scripts/slim.sh; torch_environment 2.11 "$1"'
    python = Path(run("bash", "-c", script, ROOT, ROOT / "tests/gpu/requirements.txt", env=CACHE).strip())
    base = (python / "bin" / "python").resolve().parent.parent
    Path("g").mkdir()
    for tarball in slim[:2]:
        run("sha256sum", "--check", f"{tarball}.sha256", cwd=tarball.parent)
        run("tar", "-xf", tarball, "-C", "g", "--strip-components", 1)
    Path("out").mkdir(mode=0o777)
    own = ["--ro-bind", Path("g").resolve(), "/any where", "--bind", Path("out").resolve(), "/out"]
    settings = ["--setenv", "PATH", f"{python}/bin:/usr/bin", "--setenv", "HOME", "/tmp", "--setenv", "USER", "anyone"]
    return [*SYSTEM, "--ro-bind", python, python, "--ro-bind", base, base, *own, *settings]


def outcome(mounts, *command, code):
    program, *arguments = words(*sandbox(mounts), *command)
    return finish(start(*arguments, program=program), code, timeout=3600)


@pytest.mark.full
@pytest.mark.usefixtures("large_files")
def test_the_tarball_runs_on_the_machines_own_torch(slim, gpu_machine):
    program = "/any where/bin/gradmark"
    assert slim[0].stat().st_size < 40e6
    assert "variant cuda\n" in (version := inside(gpu_machine, program, "--version"))
    assert "libtorch 2.11.0\n" in version
    assert_it_measures(gpu_machine, program)
    inside(gpu_machine, program, "selftest")
    assert subprocess.run(words("grep", "-rlF", PREFIX.parent.parent, "g"), capture_output=True).stdout == b""

    (nccl,) = PREFIX.parent.parent.glob("torch-2.11/lib/*/site-packages/nvidia/nccl")
    assert "is installed without libnccl.so.2" in outcome([*gpu_machine, "--tmpfs", nccl], program, *RUN, code=2).stderr


@pytest.mark.full
@pytest.mark.usefixtures("large_files")
def test_the_gpu_check_rehearses_from_the_tarballs_and_does_not_pass(gpu_machine):
    check = ("/any where/check", "--gpu", "--out", "/out")
    assert "nothing ran on a GPU" in outcome(gpu_machine, *check, code=3).stdout
    late = outcome(gpu_machine, *check, "--device", "stand-in", "--minutes", 0.001, "Queue", code=1)
    assert "12 did not run in time" in late.stdout
    done = outcome(gpu_machine, *check, "--device", "stand-in", "--jobs", 2, code=3)
    assert "nothing ran on a GPU, though" in done.stdout
    with tarfile.open(max(Path("out").iterdir())) as archive:
        names = archive.getnames()
    assert all(any(name.endswith(ending) for name in names) for ending in ("summary.txt", "output.log", ".json"))


@pytest.mark.full
@pytest.mark.usefixtures("large_files")
def test_every_row_of_the_gpu_benchmark_rehearses(gpu_machine):
    rehearsal = ("--rehearse", "--rounds", 1, "--minutes", 50)
    printed = inside(gpu_machine, "/any where/benchmarks/run", "gpu", "torch", "tuned", *rehearsal)
    assert all(peer in printed for peer in ("PyTorch eager", "`torch.compile`", "JAX", "models --fit", "`probe`"))


@pytest.mark.full
@pytest.mark.usefixtures("slim")
@pytest.mark.parametrize(
    ("capability", "precisions"), [(75, "fp32 fp16"), (80, "tf32 bf16"), (90, "fp32 tf32 bf16 fp16"), (100, "bf16")]
)
def test_the_wheels_cudnn_plans_every_convolution(capability, precisions):
    libraries = ":".join(map(str, (CACHE / "torch-2.11").glob("lib/*/site-packages/nvidia/*/lib")))
    works = [(mode, precision) for precision in precisions.split() for mode in ("train", "infer")]
    for model in ("resnet50", "inception3", "mobilenet-v2", "resnext101-32x4d", "alexnet"):
        for mode, precision in (*works, ("infer", "int8")):
            program = ROOT / "build-slim/tests/gradmark-cudnn-plans"
            printed = run("env", f"LD_LIBRARY_PATH={libraries}", program, model, mode, precision, 128, capability)
            assert "; 0 actions cannot run" in printed


@pytest.mark.full
@pytest.mark.usefixtures("large_files")
def test_pip_installs_the_wheel_with_its_torch(slim):
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    run("venv/bin/pip", "install", "--no-compile", slim[2])
    # It takes the torch beside it, whichever python3 is on PATH.
    (got,) = json.loads(run(Path("venv/bin/gradmark").resolve(), *RUN, "--engine", "torch", "--json"))
    assert (got["status"], got["software"]["libtorch"]) == ("valid", "2.11.0")
