"""Writes a Llama with random weights for llama.cpp. Usage: write_gguf.py SHAPE FILE.

Its vocabulary has the bytes, and then runs of letters, so that every token that it makes is plain text.
"""

import itertools
import string
import sys

import gguf
import numpy as np

# Vocabulary, width, inner width, layers, heads and key heads.
SHAPES = {
    "tiny": (1024, 64, 128, 2, 4, 2),
    "llama-135m": (49152, 576, 1536, 30, 9, 3),
    "llama-1b": (128256, 2048, 8192, 16, 32, 8),
}
SPECIAL = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]


def add_vocabulary(writer: gguf.GGUFWriter, size: int) -> None:
    runs = (
        "".join(run) for length in range(1, 5) for run in itertools.product("▁" + string.ascii_lowercase, repeat=length)
    )
    writer.add_tokenizer_model("llama")
    writer.add_token_list([*SPECIAL, *itertools.islice(runs, size - len(SPECIAL))])
    kinds = gguf.TokenType
    special = [kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL, *[kinds.BYTE] * 256]
    writer.add_token_types([*special, *[kinds.NORMAL] * (size - len(SPECIAL))])
    writer.add_token_scores([-float(index) for index in range(size)])


def main() -> None:
    vocabulary, width, inner, depth, heads, key_heads = SHAPES[sys.argv[1]]
    keys = key_heads * width // heads
    writer = gguf.GGUFWriter(sys.argv[2], "llama")
    writer.add_context_length(8192)
    writer.add_vocab_size(vocabulary)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_block_count(depth)
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_rope_dimension_count(width // heads)
    writer.add_layer_norm_rms_eps(1e-5)
    add_vocabulary(writer, vocabulary)

    outputs = {
        "attn_q": width,
        "attn_k": keys,
        "attn_v": keys,
        "attn_output": width,
        "ffn_gate": inner,
        "ffn_up": inner,
    }
    block: dict[str, tuple[int, ...]] = {name: (count, width) for name, count in outputs.items()}
    block |= {"attn_norm": (width,), "ffn_norm": (width,), "ffn_down": (width, inner)}
    shapes = {f"blk.{layer}.{name}": shape for layer in range(depth) for name, shape in block.items()}
    random = np.random.default_rng(0)
    for name, shape in (shapes | {"token_embd": (vocabulary, width), "output_norm": (width,)}).items():
        if len(shape) == 1:
            writer.add_tensor(f"{name}.weight", np.ones(shape, np.float32))
            continue
        values = (0.02 * random.standard_normal(shape, dtype=np.float32)).astype(np.float16)
        if name == "token_embd":
            # These are then never the likeliest.
            values[: len(SPECIAL)] *= np.float16(0.01)
        writer.add_tensor(f"{name}.weight", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
