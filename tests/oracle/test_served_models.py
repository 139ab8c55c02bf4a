"""The server of language models, against the transformers package."""

import pytest
import torch
from driver import ON_DEVICE, error, run_jobs, write_job
from families import FAMILIES, MIXTURES, PUBLISHED, WORDS, downloaded, load, saved_model
from support.machine import DEVICE, result

# Prompts' lengths and new tokens. Some prompts span chunks and pages, and one ends a chunk with a single token.
LENGTHS = [(6, 9), (21, 14), (1, 5), (33, 3), (9, 12)]
# Six pages hold fewer than the batch would, so requests wait and pages are used again.
CROWDED = {"sequences": 5, "chunk": 8, "longest": 36, "pages": 6}
ALONE = {"sequences": 1, "chunk": 64, "longest": 36, "pages": 3}


def tiny(tmp_path, family, isa):
    on_gpu = isa == "device" and DEVICE != "cpu"
    if on_gpu and family in MIXTURES:
        pytest.skip("a GPU serves no experts")
    return saved_model(tmp_path / "model", family, **({"n_head": 3} if on_gpu and family == "gpt2" else {}))


def serve(tmp_path, folder, isa, setups, words=WORDS):
    """For each setup, each request's tokens and the logits behind its new ones."""
    torch.manual_seed(1)
    asked = [(torch.randint(words, (length,)).tolist(), new) for length, new in LENGTHS]
    job = {"model": str(folder), "engine": "tuned", "mode": "infer", "batch": 1, "asked": asked}
    job |= {"prompt_tokens": 4, "new_tokens": 1}
    folders = [write_job(tmp_path / f"job{i}", folder, [], **job | setup) for i, setup in enumerate(setups)]
    return [
        [(got[f"tokens {i}"].long(), got[f"logits {i}"].view(new, words)) for i, (_, new) in enumerate(asked)]
        for got in (found.outputs for found in run_jobs(folders, isa))
    ]


def expected_logits(model, tokens, count):
    with torch.no_grad():
        return model(tokens[None, :-1], use_cache=False).logits[0, -count:]


def worst(model, served):
    return max(error(logits, expected_logits(model, tokens, len(logits))) for tokens, logits in served)


def assert_greedy_tokens_match(model, served):
    for tokens, logits in served:
        assert tokens[-len(logits) :].tolist() == expected_logits(model, tokens, len(logits)).argmax(1).tolist()
    assert worst(model, served) < 1e-4


@pytest.mark.parametrize("isa", ["native", "avx2", ON_DEVICE])
@pytest.mark.parametrize("family", FAMILIES)
def test_greedy_tokens_match_whichever_requests_share_a_batch(tmp_path, family, isa):
    model = tiny(tmp_path, family, isa)
    served = serve(tmp_path, tmp_path / "model", isa, [CROWDED] if isa == "device" else [CROWDED, ALONE])
    assert_greedy_tokens_match(model, served[0])
    # On the CPU, even the logits' bits are the same.
    for alone in served[1:]:
        assert all(torch.equal(one, other) for (_, one), (_, other) in zip(served[0], alone, strict=True))


@pytest.mark.parametrize("isa", ["native", ON_DEVICE])
@pytest.mark.parametrize("family", ["qwen3", "gpt2"])
def test_logits_in_16_bits_are_as_near_as_those_of_transformers(tmp_path, family, isa):
    model = tiny(tmp_path, family, isa)
    (served,) = serve(tmp_path, tmp_path / "model", isa, [CROWDED | {"precision": "bf16"}])
    narrow = load(tmp_path / "model").bfloat16()
    theirs = worst(model, [(tokens, expected_logits(narrow, tokens, len(logits))) for tokens, logits in served])
    assert 1e-4 < worst(model, served) < 1.5 * theirs


def rounded(weight, bits):
    """As docs/llm-serving.md describes it."""
    parts = []
    for block in weight.split(32, dim=1):
        extreme = block.gather(1, block.abs().argmax(1, keepdim=True))
        scale = extreme.abs() / 127 if bits == 8 else extreme / -8
        scale = ((scale.view(torch.int32) + 0xFFFF) & ~0xFFFF).view(torch.float32)
        integers = torch.floor(block * (1 / scale) + 128.5) - 128
        parts.append(integers.clamp(max=2 ** (bits - 1) - 1) * scale)
    return torch.cat(parts, 1)


def quantize(model, bits):
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "embed_tokens" in name or "lm_head" in name or "wte" in name:
                weight.copy_(rounded(weight, 8))
            elif weight.dim() == 2 and "wpe" not in name:
                weight.copy_(rounded(weight.T, bits).T if ".c_" in name else rounded(weight, bits))
    return model


@pytest.mark.parametrize("isa", ["native", "avx2", ON_DEVICE])
@pytest.mark.parametrize(("family", "bits"), [("llama", 8), ("mistral", 4), ("gpt2", 4)])
def test_quantised_weights_give_the_logits_of_their_rounded_values(tmp_path, family, bits, isa):
    model = tiny(tmp_path, family, isa)
    (served,) = serve(tmp_path, tmp_path / "model", isa, [CROWDED | {"quantize": f"int{bits}"}])
    assert worst(model, served) > 1e-3
    assert worst(quantize(model, bits), served) < 1e-4


def test_the_perplexitys_change_is_the_divergence_that_transformers_finds(tmp_path):
    model = saved_model(tmp_path / "model", "mistral")
    work = ("--quantize", "int4", "--prompt-tokens", 4, "--new-tokens", 2, "--requests", 2)
    got = result("infer", tmp_path / "model", *work)["quantization"]
    tokens = torch.randint(WORDS, (128, 1))
    with torch.no_grad():
        while tokens.shape[1] < 63:
            tokens = torch.cat([tokens, model(tokens).logits[:, -1].softmax(1).multinomial(1)], 1)
        exact = model(tokens).logits.log_softmax(2)
        other = quantize(model, 4)(tokens).logits.log_softmax(2)
    entropy, divergence = (-(exact.exp() * term).sum(2).mean() for term in (exact, other - exact))
    assert got["unquantized_perplexity"] == pytest.approx(entropy.exp(), rel=0.1)
    assert got["perplexity"] / got["unquantized_perplexity"] - 1 == pytest.approx(divergence.expm1(), rel=0.35)


@pytest.mark.full
@pytest.mark.parametrize("name", PUBLISHED)
def test_published_weights(tmp_path, name):
    folder = downloaded(name)
    model = load(folder)
    assert_greedy_tokens_match(model, *serve(tmp_path, folder, "native", [CROWDED], model.config.vocab_size))
    got = result("infer", name, "--quantize", "int8", "--new-tokens", 2, "--requests", 2)["quantization"]
    assert got["perplexity"] == pytest.approx(got["unquantized_perplexity"], rel=0.02)
