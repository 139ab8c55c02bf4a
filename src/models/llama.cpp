#include "models/llama.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/families.h"
#include "models/transformer.h"

// Touvron et al., "LLaMA", with the grouped queries and the longer contexts of its successors.
namespace gradmark {
namespace {

std::vector<float> rotary_frequencies(const LlamaConfig& config) {
  const LlamaConfig::RopeScaling& scaling = config.rope_scaling;
  std::vector<float> frequencies;
  for (int i = 0; i < config.head_dim; i += 2) {
    const double frequency = std::pow(config.rope_theta, -static_cast<double>(i) / config.head_dim);
    const double turns = scaling.original_max_position_embeddings * frequency / (2 * std::numbers::pi);
    const double kept =
        std::clamp((turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor), 0.0, 1.0);
    frequencies.push_back(static_cast<float>(frequency * (kept + (1 - kept) / scaling.factor)));
  }
  return frequencies;
}

Value llama_attention(const Builder& b, const Value& x, const op::Attention& attention, const ModelSize& size,
                      const LlamaConfig& c) {
  const auto project = [&](const char* name, int heads) {
    return adapted(b.scope(name), x, {heads * c.head_dim, c.qkv_bias}, size);
  };
  std::vector parts{project("q_proj", attention.heads), project("k_proj", attention.key_heads),
                    project("v_proj", attention.key_heads)};
  if (c.qk_norm) {
    const auto epsilon = static_cast<float>(c.rms_norm_eps);
    parts[0] = b.scope("q_norm").layer_norm(parts[0], {.epsilon = epsilon, .rms = true, .heads = attention.heads});
    parts[1] = b.scope("k_norm").layer_norm(parts[1], {.epsilon = epsilon, .rms = true, .heads = attention.key_heads});
  }
  return adapted(b.scope("o_proj"), b.attention(parts, attention), {c.hidden_size, c.output_bias}, size);
}

Value swiglu(const Builder& b, const Value& x, const LlamaConfig& c) {
  const Value gate =
      b.activate(b.scope("mlp.gate_proj").linear(x, {c.intermediate_size, c.mlp_bias}), op::Activation::kSilu);
  const Value y = b.multiply(gate, b.scope("mlp.up_proj").linear(x, {c.intermediate_size, c.mlp_bias}));
  return b.scope("mlp.down_proj").linear(y, {c.hidden_size, c.mlp_bias});
}

Value mixture(const Builder& b, const Value& x, const LlamaConfig& c) {
  return c.has_mixtrals_names ? b.scope("block_sparse_moe").experts(x, c.experts, {"w1", "w3", "w2"})
                              : b.scope("mlp").experts(x, c.experts, {"gate_proj", "up_proj", "down_proj"});
}

void define_llama(const Builder& root, const ModelSize& size, const LlamaConfig& c) {
  const op::LayerNorm norm{.epsilon = static_cast<float>(c.rms_norm_eps), .rms = true};
  op::Attention attention{c.num_attention_heads, c.num_key_value_heads, /*causal=*/true,
                          static_cast<float>(c.attention_dropout), rotary_frequencies(c)};
  const Builder b = transformer_style(root, size);
  const Value tokens = b.scope("input_ids").indices(size.words(c.vocab_size), {size.batch, size.sequence_length});
  Value x = b.scope("model.embed_tokens").embedding(tokens, size.words(c.vocab_size), c.hidden_size);
  for (int i = 0; i < size.layers(c.num_hidden_layers); ++i) {
    const Builder s = b.scope("model.layers", i);
    attention.window = c.windows.empty() ? 0 : c.windows[i];
    x = s.add(llama_attention(s.scope("self_attn"), s.scope("input_layernorm").layer_norm(x, norm), attention, size, c),
              x);
    const Value y = s.scope("post_attention_layernorm").layer_norm(x, norm);
    x = s.add(!c.is_sparse.empty() && c.is_sparse[i] ? mixture(s, y, c) : swiglu(s, y, c), x);
  }
  predict_tokens(b.scope(c.tie_word_embeddings ? "model.embed_tokens" : "lm_head"),
                 b.scope("model.norm").layer_norm(x, norm), size.words(c.vocab_size), size);
  b.graph().spare_weights = {"rotary_emb.", "lm_head."};
}

}  // namespace

Model llama(std::string name, std::string summary, const LlamaConfig& config) {
  return language_model(std::move(name), std::move(summary), config.max_position_embeddings,
                        [config](const Builder& b, const ModelSize& size) { define_llama(b, size, config); });
}

std::vector<Model> llamas() {
  return {llama("llama-135m", "shaped as SmolLM2-135M", {49'152, 576, 1536, 30, 9, 3, 64, 8192, true, 100'000}),
          llama("llama-1b", "shaped as Llama 3.2 1B",
                {128'256, 2048, 8192, 16, 32, 8, 64, 131'072, true, 500'000, {32, 8192}}),
          llama("llama-8b", "shaped as Llama 3.1 8B",
                {128'256, 4096, 14'336, 32, 32, 8, 128, 131'072, false, 500'000, {8, 8192}}),
          llama("llama-70b", "shaped as Llama 3.1 70B",
                {128'256, 8192, 28'672, 80, 64, 8, 128, 131'072, false, 500'000, {8, 8192}}),
          llama("llama-405b", "shaped as Llama 3.1 405B",
                {128'256, 16'384, 53'248, 126, 128, 8, 128, 131'072, false, 500'000, {8, 8192}})};
}

}  // namespace gradmark
