#pragma once

#include "models/model.h"

// What the transformers share. Their parameters carry the names that the `transformers` package saves.
namespace gradmark {

// Fresh weights have a deviation of 0.02. With LoRA they are frozen.
inline Builder transformer_style(const Builder& b, const ModelSize& size) {
  return b.with(&Builder::Style::spread, 0.0346F).with(&Builder::Style::frozen, size.lora_rank > 0);
}

// A linear layer that gets an adapter under LoRA (Hu et al.), with alpha equal to the rank.
inline Value adapted(const Builder& b, const Value& x, op::Linear linear, const ModelSize& size) {
  Value y = b.linear(x, linear);
  if (size.lora_rank == 0) return y;
  const Builder adapter = b.with(&Builder::Style::frozen, false).with(&Builder::Style::may_be_fresh, true);
  const Value narrow = adapter.scope("lora_A").linear(x, {.features = size.lora_rank, .bias = false});
  const Value change = adapter.scope("lora_B").linear(narrow, {.features = linear.features, .bias = false});
  // So that it starts as the model itself.
  b.graph().parameters.back().spread = 0;
  return b.add(y, change);
}

// Ends a language model, with `head` as the scope of its last matrix. In generation only the last position needs
// logits.
inline void predict_tokens(const Builder& head, const Value& x, int vocabulary, const ModelSize& size) {
  const Value states = size.new_tokens > 0 ? head.summarize(x, op::Summarize::kLast) : x;
  head.classify(head.linear(states, {.features = vocabulary, .bias = false}));
  head.graph().new_tokens = size.new_tokens;
  head.graph().units *= size.new_tokens > 0 ? size.new_tokens : size.sequence_length;
}

// BERT's and ViT's self-attention, with heads of 64.
inline Value self_attention(const Builder& b, const Value& x, float dropout) {
  const auto project = [&](const char* name) { return b.scope(name).linear(x, x.features()); };
  return b.attention({project("query"), project("key"), project("value")},
                     {.heads = x.features() / 64, .dropout = dropout});
}

// The same two's feed-forward block.
inline Value feed_forward(const Builder& b, const Value& x) {
  const Value wide = b.scope("intermediate.dense").linear(x, 4 * x.features());
  return b.scope("output.dense").linear(b.activate(wide, op::Activation::kGelu), x.features());
}

constexpr Optimizer kTransformerOptimizer{.kind = OptimizerKind::kAdamW, .learning_rate = 3e-5, .weight_decay = 0.01};

inline Model language_model(std::string name, std::string summary, int positions, decltype(Model::define) define) {
  return without_images({.name = std::move(name),
                         .summary = std::move(summary),
                         .unit = "tokens/s",
                         .usual_batch = 8,
                         .cpu_batch = 1,
                         .sequence_length = std::min(1024, positions),
                         .longest_sequence = positions,
                         .is_language_model = true,
                         .optimizer = kTransformerOptimizer,
                         .define = std::move(define)});
}

}  // namespace gradmark
