#pragma once

#include "models/model.h"

namespace gradmark {

// Llama, and the families that vary it: Mistral, Qwen2, Qwen3, Mixtral and Qwen3-MoE. The members are named as in a
// Hugging Face config.json, where that has them.
struct LlamaConfig {
  struct RopeScaling {
    double factor = 1;
    // Llama 3 slows only the wavelengths that are long beside its first context. With 0 here, all are slowed.
    int original_max_position_embeddings = 0;
    double low_freq_factor = 1;
    double high_freq_factor = 4;
  };

  int vocab_size = 0;
  int hidden_size = 0;
  int intermediate_size = 0;
  int num_hidden_layers = 0;
  int num_attention_heads = 0;
  int num_key_value_heads = 0;
  int head_dim = 0;
  int max_position_embeddings = 2048;
  bool tie_word_embeddings = false;
  double rope_theta = 10'000;
  RopeScaling rope_scaling;
  double rms_norm_eps = 1e-5;
  double attention_dropout = 0;
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  // An RMS norm on each head's queries and keys.
  bool qk_norm = false;
  // By layer: its sliding window or 0, and whether it has the experts. Either may be empty.
  std::vector<int> windows;
  std::vector<bool> is_sparse;
  op::Experts experts;
  bool has_mixtrals_names = false;
};

Model llama(std::string name, std::string summary, const LlamaConfig& config);

}  // namespace gradmark
