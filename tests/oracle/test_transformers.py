"""With the public weights, against the transformers package."""

import pytest
import torch
import transformers
from driver import error, run_jobs, write_job
from huggingface_hub import hf_hub_download
from networks import batches
from support.machine import need

pytestmark = pytest.mark.full


def pretrained(kind, name):
    try:
        return kind.from_pretrained(name, dtype=torch.float32).eval(), hf_hub_download(name, "model.safetensors")
    except OSError as problem:
        return need(False, f"cannot download {name}: {problem}")


def on_engines(tmp_path, weights, batch, **job):
    return run_jobs(
        [
            write_job(tmp_path / engine, weights, [batch], engine=engine, mode="infer", batch=2, **job)
            for engine in ("torch", "tuned", "onnxruntime")
        ]
    )


def gradients_of(model, prefix):
    return {name.removeprefix(prefix): p.grad for name, p in model.named_parameters()}


@pytest.mark.parametrize("engine", ["torch", "tuned"])
def test_bert(tmp_path, engine):
    model, weights = pretrained(transformers.BertForQuestionAnswering, "google-bert/bert-base-uncased")
    batch = tokens, segments, span = torch.randint(30522, (2, 48)), torch.randint(2, (2, 48)), torch.randint(48, (2, 2))
    job = {"model": "bert-base", "sequence_length": 48}
    # The file has no head, so the reference takes the one that we make.
    (trained,) = run_jobs(
        [write_job(tmp_path / "train", weights, [batch], engine=engine, batch=2, learning_rate=0, **job)]
    )
    model.qa_outputs.load_state_dict({name: trained.parameters[f"qa_outputs.{name}"] for name in ("weight", "bias")})
    expected = model(tokens, token_type_ids=segments, start_positions=span[:, 0], end_positions=span[:, 1])
    expected.loss.backward()
    assert trained.losses[0] == pytest.approx(expected.loss.item(), rel=1e-4)
    assert error(trained.gradients, gradients_of(model, "bert.")) < 1e-3
    for got in on_engines(tmp_path, weights, batch, **job):
        assert error(got.outputs["0"], torch.stack([expected.start_logits, expected.end_logits], 1)) < 1e-4


def test_vit(tmp_path):
    model, weights = pretrained(transformers.ViTForImageClassification, "google/vit-base-patch16-224")
    (batch,) = batches(1, 2, 224)
    for got in on_engines(tmp_path, weights, batch, model="vit-b16"):
        assert error(got.outputs["0"], model(batch[0].permute(0, 3, 1, 2) / 127.5 - 1).logits) < 1e-4


def test_vit_trains_alike_on_both_engines(tmp_path):
    _, weights = pretrained(transformers.ViTForImageClassification, "google/vit-base-patch16-224")
    job = {"model": "vit-b16", "batch": 2}
    data = batches(1, 2, 224)
    tuned, plain = run_jobs([write_job(tmp_path / e, weights, data, engine=e, **job) for e in ("tuned", "torch")])
    assert tuned.losses[0] == pytest.approx(plain.losses[0], rel=1e-4)
    assert error(tuned.gradients, plain.gradients) < 1e-3


@pytest.mark.parametrize("engine", ["torch", "tuned"])
def test_gpt2_trains(tmp_path, engine):
    model, weights = pretrained(transformers.GPT2LMHeadModel, "openai-community/gpt2")
    tokens, labels = torch.randint(50257, (2, 2, 19))
    job = {"model": "gpt2", "engine": engine, "batch": 2, "sequence_length": 19}
    (got,) = run_jobs([write_job(tmp_path / "train", weights, [(tokens, labels)], **job)])
    logits = model(tokens).logits
    torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten()).backward()
    assert error(got.outputs["0"], logits) < 1e-5
    assert error(got.gradients, gradients_of(model, "transformer.")) < 1e-3


def test_gpt2_and_its_cached_generation(tmp_path):
    model, weights = pretrained(transformers.GPT2LMHeadModel, "openai-community/gpt2")
    tokens = torch.tensor([[464, 3139, 286, 4881, 318], [3198, 11, 734, 11, 1115]])
    job = {"model": "gpt2", "engine": "torch", "batch": 2}
    trained, generated = run_jobs(
        [
            write_job(tmp_path / "train", weights, [(tokens, tokens)], sequence_length=5, **job),
            write_job(
                tmp_path / "infer", weights, [(tokens, tokens)], mode="infer", prompt_tokens=5, new_tokens=12, **job
            ),
        ]
    )
    assert error(trained.outputs["0"], model(tokens).logits) < 1e-5
    for made in generated.outputs["0"].view(2, 12, 2).unbind(1):
        best, token = model(tokens, use_cache=False).logits[:, -1].max(1)
        assert made[:, 0].tolist() == token.tolist()
        assert error(made[:, 1], best) < 1e-4
        tokens = torch.cat([tokens, token[:, None]], 1)
