"""Published ResNet-50s on real photos, through the whole product."""

import pytest
import timm
import torch
import transformers
from driver import error, run_jobs, write_job
from gpu.machines import STAND_IN, machine
from huggingface_hub import hf_hub_download
from networks import batches, normalized
from PIL import Image
from support.machine import PRECISIONS, need, result, results
from torchvision.transforms import functional

MODEL = "timm/resnet50.a1_in1k"


@pytest.fixture(scope="module")
def weights():
    try:
        return hf_hub_download(MODEL, "model.safetensors")
    except OSError as problem:
        return need(False, f"cannot download {MODEL}: {problem}")


def sorted_by_timm(top, shared, weights, transform=None):
    """Each photo goes into the folder of the class that timm gives it, so that our top-1 is the share that agrees."""
    model = timm.create_model(MODEL.split("/")[1], checkpoint_path=weights).eval()
    transform = transform or timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    for photo in sorted((shared / "photos").glob("*/*")):
        with torch.no_grad():
            label = int(model(transform(Image.open(photo).convert("RGB"))[None]).argmax())
        (folder := top / str(label)).mkdir(parents=True, exist_ok=True)
        (folder / photo.name).symlink_to(photo)
    return top


def as_gradmark_crops(image):
    side = round(0.95 * min(image.size))
    crop = functional.center_crop(functional.pil_to_tensor(image), side)
    return normalized(functional.resize(crop, [224, 224], antialias=False).permute(1, 2, 0)[None])[0]


def test_both_engines_give_timms_top_class(tmp_path, shared, weights):
    by_timm = sorted_by_timm(tmp_path / "by-timm", shared, weights)
    options = (
        "--weights",
        weights,
        "--epochs",
        1,
        "--warmup",
        0,
        "--engine",
        "tuned,torch",
        "--precision",
        ",".join(PRECISIONS),
    )
    for got in results("infer", "resnet50", "--data", by_timm, *options):
        assert got["samples"] == 47
        assert round(47 * got["accuracy"]["top1"]) >= 45, got["case"]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.full)])
def test_int8_gives_fp32s_top_class(tmp_path, shared, weights, device):
    """On the stand-in GPU this is the CUDA engine's own plan and kernels."""
    by_timm = sorted_by_timm(tmp_path / "by-timm", shared, weights, as_gradmark_crops)
    gpu = {
        "program": STAND_IN,
        "env": machine({"name": "stand-in", "uuid": "GPU-10000000", "capability": 90, "memory_mib": 16384}),
    }
    work = (
        "--weights",
        weights,
        "--epochs",
        1,
        "--warmup",
        0,
        "--engine",
        "tuned",
        "--precision",
        "int8",
        "--batch",
        8,
    )
    got = result("infer", "resnet50", "--data", by_timm, *work, "--device", device, **(gpu if device == "cuda" else {}))
    assert got["samples"] == 47
    assert round(47 * got["accuracy"]["top1"]) >= 45
    assert any(note.startswith("int8 was calibrated on 32 images") for note in got["notes"])


def test_shards_and_folders_of_the_same_photos_score_the_same(shared, weights):
    run = ("infer", "resnet50", "--weights", weights, "--epochs", 1, "--warmup", 0, "--data")
    from_folders = result(*run, shared / "photos")["accuracy"]
    assert from_folders["top5"] >= from_folders["top1"] > 0.7
    assert result(*run, shared / "tfrecord/photos")["accuracy"] == pytest.approx(from_folders, abs=0.05)


def test_a_resnet_loads_under_the_names_of_transformers(tmp_path):
    torch.manual_seed(0)
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000)).eval()
    for name, value in model.state_dict().items():
        if "normalization" in name and value.is_floating_point():
            value.uniform_(0.4, 0.6)
    data = batches(1, 2, 32)
    job = {"model": "resnet50", "mode": "infer", "engine": "torch", "batch": 2, "image_size": 32}
    (got,) = run_jobs([write_job(tmp_path / "job", model.state_dict(), data, **job)])
    assert error(got.outputs["0"], model(normalized(data[0][0])).logits) < 1e-5


@pytest.mark.full
def test_microsofts_resnet50_knows_the_photos(shared):
    try:
        file = hf_hub_download("microsoft/resnet-50", "model.safetensors")
    except OSError as problem:
        need(False, f"cannot download microsoft/resnet-50: {problem}")
    got = result("infer", "resnet50", "--weights", file, "--epochs", 1, "--warmup", 0, "--data", shared / "photos")
    assert got["accuracy"]["top1"] > 0.7
