#pragma once

#include "models/llama.h"

namespace gradmark {

// Two layers, with logits for each of 40 positions.
inline Graph served_llama(int width, int inner, int heads, int key_heads, int head_size, int window = 0) {
  LlamaConfig config{203, width, inner, 2, heads, key_heads, head_size};
  config.qkv_bias = config.qk_norm = true;
  config.windows = {window, 0};
  return llama("served", "", config).build({.mode = Mode::kInfer, .sequence_length = 40});
}

}  // namespace gradmark
