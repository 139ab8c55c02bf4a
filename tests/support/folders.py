"""Hugging Face folders, made without the transformers package."""

import json
import struct
from math import prod
from pathlib import Path

LLAMA = {
    "model_type": "llama",
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
INDEX = "model.safetensors.index.json"
# 0.0156, in bf16.
VALUE = b"\x80\x3c"


def with_config(name, **changes):
    (folder := Path(name)).mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(LLAMA | changes))
    return folder


def shapes_of(config):
    """A dictionary for each shard."""
    words, width, inner = (config[key] for key in ("vocab_size", "hidden_size", "intermediate_size"))
    layer = {f"self_attn.{name}_proj": [width, width] for name in "qkvo"}
    layer |= {"mlp.gate_proj": [inner, width], "mlp.up_proj": [inner, width], "mlp.down_proj": [width, inner]}
    layer |= {"input_layernorm": [width], "post_attention_layernorm": [width]}
    ends = {"model.embed_tokens.weight": [words, width], "lm_head.weight": [words, width], "model.norm.weight": [width]}
    layers = range(config["num_hidden_layers"])
    return [ends, *({f"model.layers.{i}.{name}.weight": shape for name, shape in layer.items()} for i in layers)]


def with_weights(name, dtype="BF16", **changes):
    folder, places = with_config(name, **changes), {}
    for number, shapes in enumerate(shapes_of(LLAMA | changes)):
        header, end = {}, 0
        for tensor, shape in shapes.items():
            header[tensor] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end := end + 2 * prod(shape)]}
            places[tensor] = f"model-{number}.safetensors"
        text = json.dumps(header).encode()
        (folder / f"model-{number}.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + VALUE * (end // 2))
    (folder / INDEX).write_text(json.dumps({"metadata": {}, "weight_map": places}))
    return folder
