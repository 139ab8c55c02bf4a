"""Every model's counts against its reference's, and that it learns."""

import json
from functools import cache

import pytest
import torch
from driver import run_jobs, write_job
from references import REFERENCES, TINY_LLAMA, unrolled
from support.machine import results
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.utils.flop_counter import FlopCounterMode

# Parameters and forward FLOPs for one of the unit, from NVIDIA's DeepLearningExamples at 729963d under PyTorch's
# counter: PyTorch/Detection/SSD, Translation/GNMT with its LSTMs unrolled, and SpeechSynthesis/Tacotron2/waveglow.
NVIDIA = {"ssd300": (22_894_902, 40.30e9), "gnmt": (160_671_297, 127.5e6), "waveglow": (268_294_760, 65.34e6)}


@cache
def catalogue():
    return {model["name"]: model for model in results("models")}


def forward_flops(name, model, listed):
    """For one of the unit."""
    side, length = listed["image_size"], listed["sequence_length"]
    if side:
        inputs = [torch.empty(1, 1 if name.startswith("mnist") else 3, side, side)]
    elif name == "tacotron2":
        lstm = model.encoder.lstm

        def plain(packed):
            x = pad_packed_sequence(packed, batch_first=True)[0]
            both = torch.cat([torch.stack(unrolled(x, lstm, end)) for end in ("_l0", "_l0_reverse")], 2)
            return pack_padded_sequence(both, [100]), None

        lstm.forward = plain
        inputs = [torch.ones(1, 100).long(), torch.tensor([100]), torch.zeros(1, 80, 560), torch.tensor([560])]
    else:
        inputs = [torch.ones(1, length).long()] if length else [torch.ones(1).long()] * 2
    # A mask of our own keeps transformers from looking at values that the meta device does not have.
    more = {"attention_mask": torch.zeros(1, 1, length, length)} if listed["unit"] == "tokens/s" else {}
    with FlopCounterMode(display=False) as counter:
        model.eval()(*inputs, **more)
    return counter.get_total_flops() / (length if listed["unit"] in {"tokens/s", "frames/s"} else 1)


def test_parameters_and_flops_are_the_references():
    for name, listed in catalogue().items():
        if name.startswith("resnet"):
            continue
        if name in NVIDIA:
            parameters, flops = NVIDIA[name]
        else:
            with torch.device("cpu" if name == "tacotron2" else "meta"):
                model = REFERENCES[name]()
                parameters = sum(p.numel() for p in model.parameters() if p.requires_grad)
                flops = forward_flops(name, model, listed)
        assert listed["parameters"] == parameters, name
        counted = listed["flops_per_sample"]
        if name.startswith(("gpt2", "llama")):
            assert counted["train"] == pytest.approx(3 * flops, rel=0.005), name
        else:
            assert counted["infer"] == pytest.approx(flops, rel=0.005), name
            assert 2 * counted["infer"] < counted["train"] <= 3.0001 * counted["infer"], name


def test_the_catalogue_names_units_and_engines():
    def having(key, value):
        return {name for name, model in catalogue().items() if value in model[key]}

    convolutional = {name for name, model in catalogue().items() if model["image_size"]} - {"ssd300", "vit-b16"}
    llamas = {"llama-135m", "llama-1b", "llama-8b", "llama-70b", "llama-405b"}
    assert having("engines", "tuned") == convolutional | {"bert-base", "bert-large", "vit-b16", "gpt2"} | llamas
    assert having("engines", "onnxruntime") >= convolutional | {"bert-base", "bert-large"}
    assert having("unit", "tokens") == {"gnmt", "gpt2"} | llamas


QUICK = {
    "lenet",
    "trivial",
    "mobilenet-v2",
    "mnist-mlp",
    "mnist-cnn",
    "cifar10-cnn",
    "imdb-bilstm",
    "char-lstm",
    "llama",
    "tacotron2",
}
SIDES = {"ssd300": 300, "inception3": 107, "inception4": 107, "overfeat": 135, "alexnet": 95, "alexnet-tf": 99}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name in QUICK else pytest.mark.full) for name in [*REFERENCES, *NVIDIA, "llama"]],
)
def test_the_loss_falls_on_a_fixed_batch(tmp_path, name):
    listed = catalogue()["llama-135m" if name == "llama" else name]
    job = {"model": name, "batch": 2, "optimizer": "adam", "learning_rate": 1e-5, "steps_on_one_batch": 4}
    if name == "inception4":
        # It is so sensitive that a larger step is a matter of chance, on either engine.
        job["learning_rate"] = 1e-7
    if listed["image_size"]:
        job["image_size"] = SIDES.get(name, min(64, listed["image_size"]))
    if listed["sequence_length"]:
        job["sequence_length"] = 16
    if name in {"llama", "llama-1b", "llama-8b", "llama-70b", "llama-405b"}:
        # The large ones at their own width, with one layer and few words.
        with torch.device("meta"):
            config = TINY_LLAMA if name == "llama" else REFERENCES[name]().config.to_dict()
        narrower = {"intermediate_size": 1024} if name in {"llama-70b", "llama-405b"} else {}
        (tmp_path / "config.json").write_text(
            json.dumps(config | {"num_hidden_layers": 1, "vocab_size": 211} | narrower)
        )
        job |= {"model": "llama", "config": str(tmp_path)}
    engines = [engine for engine in listed["engines"] if engine != "onnxruntime"]
    for got in run_jobs([write_job(tmp_path / engine, None, [], engine=engine, **job) for engine in engines]):
        assert got.losses[3] < got.losses[1] < got.losses[0]
