#include "models/families.h"
#include "models/transformer.h"

// Radford et al., "Language Models are Unsupervised Multitask Learners": the smallest.
namespace gradmark {
namespace {

constexpr int kGpt2Positions = 1024;

void define_gpt2(const Builder& root, const ModelSize& size) {
  constexpr int kVocabulary = 50'257;
  constexpr int kWidth = 768;
  constexpr float kDropout = 0.1F;
  const auto matrix = [](int features) { return op::Linear{.features = features, .transposed = true}; };
  const Builder b = transformer_style(root, size);
  const Value tokens = b.scope("input_ids").indices(kVocabulary, {size.batch, size.sequence_length});
  Value x = b.scope("wte").embedding(tokens, kVocabulary, kWidth);
  x = b.dropout(b.scope("wpe").add_positions(x, "weight", kGpt2Positions), kDropout);
  for (int i = 0; i < 12; ++i) {
    const Builder s = b.scope("h", i);
    Value y = adapted(s.scope("attn.c_attn"), s.scope("ln_1").layer_norm(x, {}), matrix(3 * kWidth), size);
    y = s.scope("attn").attention({y}, {.heads = 12, .causal = true, .dropout = kDropout});
    x = s.add(s.dropout(adapted(s.scope("attn.c_proj"), y, matrix(kWidth), size), kDropout), x);
    y = s.scope("mlp.c_fc").linear(s.scope("ln_2").layer_norm(x, {}), matrix(4 * kWidth));
    y = s.scope("mlp.c_proj").linear(s.activate(y, op::Activation::kGeluTanh), matrix(kWidth));
    x = s.add(s.dropout(y, kDropout), x);
  }
  predict_tokens(b.scope("wte"), b.scope("ln_f").layer_norm(x, {}), kVocabulary, size);
  b.graph().spare_weights = {".attn.bias", ".attn.masked_bias", "lm_head."};
}

}  // namespace

Model gpt2() {
  return without_images({.name = "gpt2",
                         .summary = "the smallest GPT-2",
                         .unit = "tokens/s",
                         .usual_batch = 8,
                         .cpu_batch = 1,
                         .sequence_length = kGpt2Positions,
                         .longest_sequence = kGpt2Positions,
                         .is_language_model = true,
                         .optimizer = kTransformerOptimizer,
                         .define = define_gpt2});
}

}  // namespace gradmark
