"""A Hugging Face folder as a model."""

import json
import shutil
from pathlib import Path

import pytest
from support.folders import INDEX, with_config, with_weights
from support.machine import gradmark, not_sanitized, result, results

BRIEFLY = ("--steps", 1, "--warmup", 0)
GENERATE = ("--prompt-tokens", 4, "--new-tokens", 2, *BRIEFLY)
FRESH = "the folder has no weights, so they are randomly initialised"


def test_a_folder_by_any_spelling_is_one_model_and_fresh_weights_are_noted():
    with_weights("Tiny-1.5 (é)")
    with_config("shape")
    spellings = ("Tiny-1.5 (é)", "./Tiny-1.5 (é)/", Path("Tiny-1.5 (é)").resolve(), "shape")
    found = results("infer", ",".join(map(str, spellings[1:])), *GENERATE, "--out", "out")
    found.insert(0, result("infer", spellings[0], *GENERATE))
    assert [got["case"]["model"] for got in found[:2]] == ["./Tiny-1.5 (é)"] * 2
    assert len({got["model"]["fingerprint"] for got in found}) == 1
    assert [FRESH in got["notes"] for got in found] == [False, False, False, True]
    assert list(Path("out").glob("001-infer-Tiny-1.5 (é)-*.json"))


def test_a_built_in_name_wins_over_a_folder_of_that_name():
    with_config("gpt2")
    built_in, own = results("models", "gpt2,./gpt2", "--fit", "T4")
    assert built_in["train"]["estimated_bytes"] > 2 * own["train"]["estimated_bytes"]


def test_an_id_is_found_in_the_local_cache_where_files_are_links():
    cached = Path("home/hub/models--org--tiny")
    (snapshot := cached / "snapshots" / "abc").mkdir(parents=True)
    for file in with_weights(cached / "blobs").iterdir():
        (snapshot / file.name).symlink_to(f"../../blobs/{file.name}")
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("abc")
    variables = {"HF_HOME": "home", "HF_HUB_CACHE": "", "HUGGINGFACE_HUB_CACHE": ""}
    assert FRESH not in result("infer", "org/tiny", *GENERATE, env=variables)["notes"]
    assert "`hf download org/other`" in gradmark("infer", "org/other", env=variables, code=2).stderr


def point(folder, shard):
    index = json.loads((folder / INDEX).read_text())
    index["weight_map"]["model.norm.weight"] = shard
    (folder / INDEX).write_text(json.dumps(index))


FAULTS = {
    'model_type is "gemma2"': lambda m: with_config(m, model_type="gemma2"),
    'quantised by "gptq"': lambda m: with_config(m, quantization_config={"quant_method": "gptq"}),
    "holds F8_E4M3": lambda m: with_weights(m, dtype="F8_E4M3"),
    "its shard model-1.safetensors is missing": lambda m: (m / "model-1.safetensors").unlink(),
    "../m/model-0.safetensors, which is outside": lambda m: point(m, "../m/model-0.safetensors"),
    "model-0.safetensors, which is outside": lambda m: point(m, str(m.resolve() / "model-0.safetensors")),
    "model-1.safetensors, which does not hold it": lambda m: point(m, "model-1.safetensors"),
    "has model-0.safetensors, but neither": lambda m: (m / INDEX).unlink(),
    "index.json: it is not JSON": lambda m: (m / INDEX).write_text("<html>"),
    "Git LFS pointer": lambda m: (m / "model-2.safetensors").write_text("version https://git-lfs.github.com/spec/v1"),
    "no tensor named model.layers.2.": lambda m: with_config(m, num_hidden_layers=3),
    "no place for its tensor model.layers.1.": lambda m: with_config(m, num_hidden_layers=1),
    "has no config.json": lambda m: (m / "config.json").unlink(),
    "there is no folder": shutil.rmtree,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named_before_anything_runs(cause):
    FAULTS[cause](with_weights("m"))
    assert cause in gradmark("train", "./m", "--out", "out", code=2).stderr
    assert not list(Path().glob("out/*.json"))


def test_weights_in_another_format_are_not_taken_for_none():
    (with_config("m") / "pytorch_model.bin").touch()
    assert "has pytorch_model.bin" in gradmark("train", "m", code=2).stderr


def test_the_use_of_experts_is_reported():
    folder = with_config("m", model_type="mixtral", num_key_value_heads=2, num_local_experts=8, num_experts_per_tok=2)
    work = ("train", folder, "--batch", 1, "--warmup", 1, "--steps", 2, "--sequence-length")
    one, many = (got["experts"] for got in results(*work, "1,512"))
    assert one == {"imbalance": 4, "idle_share": 0.75}
    assert 1 < many["imbalance"] < 4
    assert many["idle_share"] < 0.2
    assert "busiest gets 4.00x an even share" in gradmark(*work, 1).stdout
    assert result("train", with_config("dense"), *work[2:], 1)["experts"]["imbalance"] is None


@pytest.mark.full
@not_sanitized
def test_loading_holds_no_second_copy_of_the_weights():
    """Well within two of the largest tensors and 1 GB, which a second copy of this model would be too."""
    large = with_weights("large", hidden_size=1024, intermediate_size=4096, num_hidden_layers=24, vocab_size=16384)
    idle, loaded = (result("infer", folder, *GENERATE, "--batch", 1) for folder in (with_weights("tiny"), large))
    weights, largest = 4 * loaded["model"]["parameters"], 4 * 16384 * 1024
    assert (
        weights < loaded["memory"]["peak_bytes"] - idle["memory"]["peak_bytes"] + 20e6 < weights + 2 * largest + 100e6
    )


def fit(*options):
    (listed,) = results("models", *options, "--fit", "H100")
    return listed


def test_fit_answers_how_many_gpus():
    work = ("--batch", 1, "--sequence-length", 4096, "--recompute")
    needed = fit("llama-70b", *work)["train"]["gpus_needed"]
    # The state alone is 16 bytes for each of 70.55 billion weights.
    assert 16 * 70.55e9 / 80e9 < needed < 48
    enough, too_few = (fit("llama-70b", *work, "--shard", "full", "--ranks", n) for n in (needed, needed - 1))
    assert enough["train"]["estimated_bytes"] <= 0.9 * enough["usable_bytes"] < too_few["train"]["estimated_bytes"]
    assert fit("llama-70b", *work, "--shard", "optimizer")["train"]["gpus_needed"] is None
    assert fit("llama-8b", *work, "--shard", "full", "--ranks", 8)["train"]["fits"]
    assert fit("llama-8b", *work, "--lora", 16)["train"]["gpus_needed"] == 1


def test_fit_counts_the_kv_cache():
    short, long = (
        fit("llama-8b", "--batch", 16, "--prompt-tokens", n, "--new-tokens", 24)["infer"] for n in (1000, 8168)
    )
    assert short["kv_cache_bytes"] == 16 * 1024 * 32 * 2 * 8 * 128 * 2
    assert long["estimated_bytes"] - short["estimated_bytes"] > 7 * short["kv_cache_bytes"]
