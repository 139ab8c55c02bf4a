"""A tiny model of each family, from the transformers package, and two published ones."""

import torch
import transformers
from huggingface_hub import snapshot_download
from support.machine import need

WORDS = 211
SHAPE = {
    "vocab_size": WORDS,
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_hidden_layers": 3,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
}
SLIDING = {"use_sliding_window": True, "sliding_window": 7, "max_window_layers": 1}
FAMILIES = {
    "llama": SHAPE | {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True},
    "mistral": SHAPE | {"sliding_window": 5, "head_dim": 16},
    "qwen2": SHAPE | SLIDING,
    "qwen3": SHAPE | {"head_dim": 32, "tie_word_embeddings": True},
    "mixtral": SHAPE | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "qwen3_moe": SHAPE
    | {"num_experts": 24, "num_experts_per_tok": 3, "moe_intermediate_size": 24, "mlp_only_layers": [1], "head_dim": 4},
    "gpt2": {"vocab_size": WORDS, "n_embd": 48, "n_layer": 3, "n_head": 4, "n_inner": 72, "n_positions": 64},
}
MIXTURES = {"mixtral", "qwen3_moe"}
PUBLISHED = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]


def saved_model(folder, family, dtype=torch.float32, **changes):
    """In several shards. Norms and biases are moved off the values at which a fault in them would not show."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **FAMILIES[family] | {"initializer_range": 0.2} | changes)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.dim() == 1:
                parameter.add_(0.2 * torch.randn_like(parameter))
    model.to(dtype).save_pretrained(folder, max_shard_size="100kB")
    return load(folder)


def downloaded(name):
    try:
        return snapshot_download(name, allow_patterns=["config.json", "model.safetensors"])
    except OSError as problem:
        return need(False, f"cannot download {name}: {problem}")


def load(name):
    options = {"dtype": torch.float32, "attn_implementation": "eager", "experts_implementation": "eager"}
    return transformers.AutoModelForCausalLM.from_pretrained(name, **options).eval()


def gradients_of(model):
    """Under the names in the files, where each expert has tensors of its own."""
    found = {}
    is_mixtral = model.config.model_type == "mixtral"
    matrices = ("w1", "w3", "w2") if is_mixtral else ("gate_proj", "up_proj", "down_proj")
    for own_name, parameter in model.named_parameters():
        name = own_name.removeprefix("transformer.").replace(".mlp.", ".block_sparse_moe." if is_mixtral else ".mlp.")
        stem, _, last = name.rpartition(".")
        if not stem.endswith("experts"):
            found[name] = parameter.grad
            continue
        for expert, gradient in enumerate(parameter.grad):
            parts = (
                zip(matrices, gradient.chunk(2), strict=False) if last == "gate_up_proj" else [(matrices[2], gradient)]
            )
            found |= {f"{stem}.{expert}.{matrix}.weight": part for matrix, part in parts}
    return found
