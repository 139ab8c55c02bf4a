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

void define_llama(const Builder& root, const ModelSize& size, const LlamaConfig& c) {
  const op::LayerNorm norm{.epsilon = static_cast<float>(c.rms_norm_eps), .rms = true};
  const op::Attention attention{c.num_attention_heads, c.num_key_value_heads, /*causal=*/true,
                                static_cast<float>(c.attention_dropout), rotary_frequencies(c)};
  const Builder b = transformer_style(root, size);
  const Value tokens = b.scope("input_ids").indices(c.vocab_size, {size.batch, size.sequence_length});
  Value x = b.scope("model.embed_tokens").embedding(tokens, c.vocab_size, c.hidden_size);
  for (int i = 0; i < c.num_hidden_layers; ++i) {
    const Builder s = b.scope("model.layers", i);
    const Builder a = s.scope("self_attn");
    const auto project = [&](const char* name, const Value& from, int features) {
      return adapted(a.scope(name), from, {features, c.attention_bias}, size);
    };
    Value y = s.scope("input_layernorm").layer_norm(x, norm);
    y = a.attention(
        {project("q_proj", y, attention.heads * c.head_dim), project("k_proj", y, attention.key_heads * c.head_dim),
         project("v_proj", y, attention.key_heads * c.head_dim)},
        attention);
    x = s.add(project("o_proj", y, c.hidden_size), x);

    y = s.scope("post_attention_layernorm").layer_norm(x, norm);
    const Value gate =
        s.activate(s.scope("mlp.gate_proj").linear(y, {c.intermediate_size, c.mlp_bias}), op::Activation::kSilu);
    y = s.multiply(gate, s.scope("mlp.up_proj").linear(y, {c.intermediate_size, c.mlp_bias}));
    x = s.add(s.scope("mlp.down_proj").linear(y, {c.hidden_size, c.mlp_bias}), x);
  }
  predict_tokens(b.scope(c.tie_word_embeddings ? "model.embed_tokens" : "lm_head"),
                 b.scope("model.norm").layer_norm(x, norm), c.vocab_size, size);
  b.graph().spare_weights = {"rotary_emb.", "lm_head."};
}

}  // namespace

Model llama(std::string name, std::string summary, const LlamaConfig& config) {
  return without_images(
      {.name = std::move(name),
       .summary = std::move(summary),
       .unit = "tokens/s",
       .usual_batch = 8,
       .cpu_batch = 1,
       .sequence_length = std::min(1024, config.max_position_embeddings),
       .longest_sequence = config.max_position_embeddings,
       .is_language_model = true,
       .optimizer = kTransformerOptimizer,
       .define = [config](const Builder& b, const ModelSize& size) { define_llama(b, size, config); }});
}

std::vector<Model> llamas() {
  return {llama("llama-135m", "shaped as SmolLM2-135M", {49'152, 576, 1536, 30, 9, 3, 64, 8192, true, 100'000}),
          llama("llama-1b", "shaped as Llama 3.2 1B",
                {128'256, 2048, 8192, 16, 32, 8, 64, 131'072, true, 500'000, {32, 8192}}),
          llama("llama-8b", "shaped as Llama 3.1 8B",
                {128'256, 4096, 14'336, 32, 32, 8, 128, 131'072, false, 500'000, {8, 8192}})};
}

}  // namespace gradmark
