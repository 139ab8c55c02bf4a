"""--decoder on the stand-in device, with a stand-in for nvJPEG that is built on its real header."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from machines import STAND_IN, machine
from PIL import Image
from support.machine import BUILD, ROOT, at_full_speed, gradmark, result, results, words

GPU = {"name": "NVIDIA H100 80GB HBM3", "uuid": "GPU-10000000", "capability": 90, "memory_mib": 81559}
WORK = ["lenet", "--precision", "fp32", "--batch", 4, "--warmup", 0, "--decode-threads", 2]


@pytest.fixture(scope="module")
def nvjpeg(tmp_path_factory):
    library, prefix = tmp_path_factory.mktemp("nvjpeg") / "libnvjpeg.so", (BUILD / "env").resolve()
    compiler = [
        prefix / "bin/x86_64-conda-linux-gnu-g++",
        "-shared",
        "-fPIC",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-x",
        "c++",
    ]
    headers = ["-isystem", Path(sys.prefix, "targets/x86_64-linux/include"), "-isystem", prefix / "include"]
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lturbojpeg"]
    source = ROOT / "tests/gpu/stand_in_nvjpeg.cu"
    subprocess.run(words(*compiler, *headers, source, *libraries, "-o", library), check=True)
    return library


@pytest.fixture
def gpu(nvjpeg):
    return lambda mode="": {
        "program": STAND_IN,
        "env": machine(GPU) | {"GRADMARK_NVJPEG": str(nvjpeg), "STAND_IN_NVJPEG": mode},
    }


@pytest.fixture
def photos():
    """Ten images, of which three are odd and five have an odd width. Red is far from blue."""
    random = np.random.default_rng(0)
    for number in range(10):
        (folder := Path("photos", str(number % 2))).mkdir(parents=True, exist_ok=True)
        colours = random.integers(0, 100, (5, 5, 3), dtype=np.uint8) + np.uint8([150, 50, 0])
        image = Image.fromarray(colours).resize((60 + 7 * number, 90 - 4 * number))
        image = image.convert({1: "CMYK", 6: "L"}.get(number, "RGB"))
        ending = "png" if number == 3 else "jpg"
        image.save(folder / f"{number}.{ending}", progressive=number == 5, subsampling=0)
    return "photos"


def losses_of(got):
    assert got["status"] == "valid", got["reasons"]
    return [step["loss"] for step in got["steps"]]


@pytest.mark.parametrize(("mode", "share"), [("", 0.7), ("hybrid", 0.7), ("fussy", 0.5), ("failing", 0)])
def test_the_gpu_gives_the_cpus_batches(gpu, photos, mode, share):
    engine = "tuned" if mode == "" else "torch"
    work = ("train", *WORK, "--engine", engine, "--data", photos, "--epochs", 3, "--decoder", "cpu,gpu")
    on_cpu, on_gpu = results(*work, **gpu(mode))
    assert losses_of(on_gpu) == losses_of(on_cpu)
    assert on_gpu["samples"] == on_cpu["samples"] == 30
    assert (on_cpu["input"]["decoded_on_gpu"], on_gpu["input"]["decoded_on_gpu"]) == (None, pytest.approx(share))
    assert any(f"has {'no' if mode == 'hybrid' else 'a'} hardware JPEG decoder" in note for note in on_gpu["notes"])


def test_damage_is_reported_as_on_the_cpu(gpu, photos):
    file = Path(photos, "0", "8.jpg")
    file.write_bytes(file.read_bytes()[:-200])
    work = ("infer", *WORK, "--data", photos, "--epochs", 1, "--decoder", "cpu,gpu")
    on_cpu, on_gpu = results(*work, code=1, **gpu())
    assert on_gpu["reasons"] == on_cpu["reasons"]
    assert "8.jpg" in on_gpu["reasons"][0]
    for got in results(*work, "--skip-damaged", **gpu()):
        assert (got["samples"], got["input"]["skipped_damaged"]) == (9, 1)


def test_wrong_pixels_give_no_figure(gpu, photos):
    got = result("infer", *WORK, "--data", photos, "--steps", 2, "--decoder", "gpu", code=1, **gpu("wrong"))
    assert got["status"] == "invalid"
    assert "differs from the CPU's" in got["reasons"][0]


@at_full_speed
def test_a_slow_gpu_decoder_is_the_verdict_and_auto_avoids_it(gpu, photos):
    chosen, slow = results("infer", *WORK, "--data", photos, "--steps", 20, "--decoder", "auto,gpu", **gpu("slow"))
    assert slow["bottleneck"]["kind"] == "decode"
    assert "the GPU's JPEG decoder was busy" in slow["bottleneck"]["why"]
    assert chosen["case"]["decoder"] == "cpu"
    assert any(note.startswith("--decoder auto took the CPU: alone, the GPU decoded") for note in chosen["notes"])


@pytest.mark.parametrize(
    ("more", "variables", "wanted"),
    [
        (["--device", "cpu"], {}, "needs the model to run on one"),
        (["--distortions"], {}, "does not vary colours"),
        ([], {"GRADMARK_NVJPEG": "/nowhere/libnvjpeg.so"}, "/nowhere/libnvjpeg.so"),
    ],
)
def test_the_cpu_never_decodes_in_its_place(gpu, photos, more, variables, wanted):
    options = gpu() | {"env": gpu()["env"] | variables}
    asked, chosen = results("train", *WORK, "--data", photos, "--steps", 1, "--decoder", "gpu,auto", *more, **options)
    assert asked["status"] == "unsupported"
    assert wanted in asked["reasons"][0]
    assert chosen["case"]["decoder"] == "cpu"
    assert any(wanted in note for note in chosen["notes"])


def test_dali_asks_for_the_gpu(shards):
    flags = ["--mode=training_benchmark", "--batch_size=2", "--num_iter=2", "--iter_unit=batch", "--warmup_steps=1"]
    told = gradmark("nvidia", *flags, f"--data_dir={shards}", "--dali", "--data_idx_dir=x", code=1).stderr
    assert "--decoder gpu" in told
    assert "decoding on a GPU needs the model to run on one" in told
