"""Hugging Face folders, against the transformers package."""

import pytest
import torch
from driver import ON_DEVICE, error, run_jobs, worst_error, write_job
from families import FAMILIES, MIXTURES, PUBLISHED, WORDS, downloaded, gradients_of, load, saved_model
from support.machine import result
from torch.nn.functional import cross_entropy


def assert_it_trains_alike(tmp_path, model, folder, engines, isa="native"):
    tokens, labels = torch.randint(model.config.vocab_size, (2, 2, 19))
    logits = model(tokens).logits
    (loss := cross_entropy(logits.flatten(0, 1), labels.flatten())).backward()
    expected = gradients_of(model)
    job = {"model": str(folder), "batch": 2, "sequence_length": 19}
    for got in run_jobs([write_job(tmp_path / e, folder, [(tokens, labels)], engine=e, **job) for e in engines], isa):
        assert error(got.outputs["0"], logits) < 1e-4
        assert got.losses[0] == pytest.approx(loss.item(), rel=1e-5)
        assert got.gradients.keys() == expected.keys()
        assert worst_error(got.gradients, expected) < 1e-3


@pytest.mark.parametrize("isa", ["native", ON_DEVICE])
@pytest.mark.parametrize("family", FAMILIES)
def test_logits_losses_and_gradients(tmp_path, family, isa):
    model = saved_model(tmp_path / "model", family)
    assert len(list((tmp_path / "model").glob("*.safetensors"))) > 2
    engines = ["torch"] if family in MIXTURES else ["torch", "tuned"]
    assert_it_trains_alike(tmp_path, model, tmp_path / "model", engines, isa)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        (
            "qwen3_moe",
            {"norm_topk_prob": True, "decoder_sparse_step": 3, "use_sliding_window": True, "sliding_window": 4},
        ),
        ("qwen3", {"dtype": torch.bfloat16, "attention_bias": True, "use_sliding_window": True, "sliding_window": 3}),
        ("mistral", {"dtype": torch.float16, "sliding_window": None}),
        ("gpt2", {"tie_word_embeddings": False, "activation_function": "gelu"}),
    ],
)
def test_variants_and_weights_in_16_bits(tmp_path, family, changes):
    assert_it_trains_alike(tmp_path, saved_model(tmp_path / "model", family, **changes), tmp_path / "model", ["torch"])


@pytest.mark.parametrize("family", FAMILIES)
def test_generation_is_as_without_a_cache(tmp_path, family):
    model = saved_model(folder := tmp_path / "model", family)
    tokens = torch.randint(WORDS, (2, 6))
    job = {"model": str(folder), "engine": "torch", "mode": "infer", "batch": 2, "prompt_tokens": 6, "new_tokens": 9}
    (got,) = run_jobs([write_job(tmp_path / "job", folder, [(tokens, tokens)], **job)])
    for made in got.outputs["0"].view(2, 9, 2).unbind(1):
        best, token = model(tokens, use_cache=False).logits[:, -1].max(1)
        assert made[:, 0].tolist() == token.tolist()
        assert error(made[:, 1], best) < 1e-4
        tokens = torch.cat([tokens, token[:, None]], 1)


def test_flops_are_counted_as_torchtitan_does(tmp_path):
    """6 for each active weight of a matrix, without the input's table, and 12 x layers x heads x head size x length."""
    model = saved_model(tmp_path / "model", "mixtral")
    active = sum(
        p.numel() / (2 if ".experts." in name else 1)
        for name, p in model.named_parameters()
        if p.dim() > 1 and "embed_tokens" not in name
    )
    got = result("train", tmp_path / "model", "--sequence-length", 32, "--steps", 1, "--warmup", 0)["model"]
    assert got["flops_per_sample"] == 6 * active + 12 * 3 * 6 * 8 * 32
    assert got["parameters"] == model.num_parameters()


@pytest.mark.full
@pytest.mark.parametrize("name", PUBLISHED)
def test_published_weights(tmp_path, name):
    folder = downloaded(name)
    assert_it_trains_alike(tmp_path, load(folder), folder, ["torch", "tuned"])
    by_id = result("infer", name, "--prompt-tokens", 4, "--new-tokens", 2, "--steps", 1, "--warmup", 0)
    assert (by_id["status"], by_id["case"]["model"]) == ("valid", name)
    assert not any("fresh" in note for note in by_id["notes"])
