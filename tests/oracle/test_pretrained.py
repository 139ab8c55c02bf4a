"""timm's ResNet-50 on real photos, through the whole product."""

import pytest
import timm
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from support.machine import PRECISIONS, need, result, results

MODEL = "timm/resnet50.a1_in1k"


@pytest.fixture(scope="module")
def weights():
    try:
        return hf_hub_download(MODEL, "model.safetensors")
    except OSError as problem:
        return need(False, f"cannot download {MODEL}: {problem}")


def test_both_engines_give_timms_top_class(tmp_path, shared, weights):
    model = timm.create_model(MODEL.split("/")[1], checkpoint_path=weights).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    # Each photo goes into the folder of the class that timm gives it, so that our top-1 is the share that agrees.
    for photo in sorted((shared / "photos").glob("*/*")):
        with torch.no_grad():
            label = int(model(transform(Image.open(photo).convert("RGB"))[None]).argmax())
        (folder := tmp_path / "by-timm" / str(label)).mkdir(parents=True, exist_ok=True)
        (folder / photo.name).symlink_to(photo)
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
    for got in results("infer", "resnet50", "--data", tmp_path / "by-timm", *options):
        assert got["samples"] == 47
        assert round(47 * got["accuracy"]["top1"]) >= 45, got["case"]


def test_shards_and_folders_of_the_same_photos_score_the_same(shared, weights):
    run = ("infer", "resnet50", "--weights", weights, "--epochs", 1, "--warmup", 0, "--data")
    from_folders = result(*run, shared / "photos")["accuracy"]
    assert from_folders["top5"] >= from_folders["top1"] > 0.7
    assert result(*run, shared / "tfrecord/photos")["accuracy"] == pytest.approx(from_folders, abs=0.05)
