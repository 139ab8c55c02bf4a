#pragma once

#include "models/model.h"

namespace gradmark {

// The members are named as in a Hugging Face config.json, and start as the smallest GPT-2's.
struct Gpt2Config {
  int vocab_size = 50'257;
  int n_positions = 1024;
  int n_embd = 768;
  int n_layer = 12;
  int n_head = 12;
  int n_inner = 4 * n_embd;
  op::Activation activation_function = op::Activation::kGeluTanh;
  float embd_pdrop = 0.1F;
  float attn_pdrop = 0.1F;
  float resid_pdrop = 0.1F;
  float layer_norm_epsilon = 1e-5F;
  bool tie_word_embeddings = true;
};

Model gpt2(std::string name, std::string summary, const Gpt2Config& config);

}  // namespace gradmark
