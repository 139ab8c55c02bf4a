"""The CUDA engine's kernels through the real NVRTC, which needs no GPU."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.machine import BUILD, ROOT, words

NVRTC = Path(sys.prefix, "lib", "libnvrtc.so.12")
KERNELS = {file.stem for file in (ROOT / "src/engines/cuda/kernels").glob("*.cu")}


def plan(*arguments, code=0):
    done = subprocess.run(words(BUILD / "gradmark-cuda-plan", *arguments), capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def compiled(*work, capability):
    found = re.findall(r"^sm_(\d+) (\w+): (\d+) registers, (\d+) bytes", plan(*work, NVRTC, capability).stdout, re.M)
    assert {(int(sm), local) for sm, _, _, local in found} == {(capability, "0")}
    return {name for _, name, _, _ in found}


@pytest.mark.parametrize("capability", [70, 75, 80, 90, 100])
def test_every_kernel_compiles_with_no_spills(capability):
    of_transformers = compiled("every-transformer-operation", "train", "fp8", 4, capability=capability)
    of_server = compiled("llama-8b", "serve", "fp16+int4", 4, capability=capability)
    of_images = compiled("every-operation", "train", "fp16", 256, capability=capability)
    assert of_images | of_transformers | of_server == KERNELS


@pytest.mark.parametrize(
    ("model", "precision", "rows"), [("llama-8b", "bf16", 1), ("llama-1b", "bf16+int8", 32), ("gpt2", "fp32", 4)]
)
def test_a_servers_other_steps_do_too(model, precision, rows):
    assert "paged_attention" in compiled(model, "serve", precision, rows, capability=90)


@pytest.mark.parametrize(("mode", "precision"), [("train", "bf16"), ("train", "fp32"), ("infer", "int8")])
def test_the_other_types_do_too(mode, precision):
    assert compiled("every-operation", mode, precision, 256, capability=90) > {"scale_shift_relu", "max_pool"}


@pytest.mark.full
@pytest.mark.parametrize(
    ("model", "precision", "capability"),
    [("resnet50", "bf16", 90), ("resnet50", "fp16", 75), ("inception3", "bf16", 100), ("alexnet", "fp32", 80)],
)
def test_whole_models_do_too(model, precision, capability):
    assert "relu_backward" in compiled(model, "train", precision, 256, capability=capability)


@pytest.mark.full
@pytest.mark.parametrize(
    ("model", "precision"), [("gpt2", "bf16"), ("bert-large", "fp16"), ("vit-b16", "fp32"), ("llama-8b", "fp8")]
)
def test_whole_transformers_do_too(model, precision):
    assert "layer_norm_backward" in compiled(model, "train", precision, 8, capability=90)


def test_a_failure_to_compile_or_to_load_says_why():
    work = ("lenet", "infer", "fp16", 1)
    assert "could not compile a kernel for compute capability 1.1" in plan(*work, NVRTC, 11, code=2).stderr
    assert "libnvrtc.so.0: cannot open" in plan(*work, "libnvrtc.so.0", 90, code=2).stderr


def test_resnet50_makes_no_more_passes_over_memory_than_it_was_designed_to():
    rows = dict(re.findall(r"^\| (\w+) \| \d+ \| (\d+) ", plan("resnet50", "train", "bf16", 256).stdout, re.M))
    one_pass = 256 * 11.1e6 * 2 / 1e6
    assert 8 < (int(rows["all"]) - int(rows["cuDNN"])) / one_pass < 10


def test_the_docs_count_the_same_bytes():
    assert plan("resnet50", "train", "bf16", 256).stdout in (ROOT / "docs" / "performance.md").read_text()
