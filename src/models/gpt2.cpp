#include "models/gpt2.h"

#include "models/families.h"
#include "models/transformer.h"

// Radford et al., "Language Models are Unsupervised Multitask Learners".
namespace gradmark {
namespace {

void define_gpt2(const Builder& root, const ModelSize& size, const Gpt2Config& c) {
  const op::LayerNorm norm{c.layer_norm_epsilon};
  const auto matrix = [](int features) { return op::Linear{.features = features, .transposed = true}; };
  const Builder b = transformer_style(root, size);
  const Value tokens = b.scope("input_ids").indices(size.words(c.vocab_size), {size.batch, size.sequence_length});
  Value x = b.scope("wte").embedding(tokens, size.words(c.vocab_size), c.n_embd);
  x = b.dropout(b.scope("wpe").add_positions(x, "weight", c.n_positions), c.embd_pdrop);
  for (int i = 0; i < size.layers(c.n_layer); ++i) {
    const Builder s = b.scope("h", i);
    Value y = adapted(s.scope("attn.c_attn"), s.scope("ln_1").layer_norm(x, norm), matrix(3 * c.n_embd), size);
    y = s.scope("attn").attention({y}, {.heads = c.n_head, .causal = true, .dropout = c.attn_pdrop});
    x = s.add(s.dropout(adapted(s.scope("attn.c_proj"), y, matrix(c.n_embd), size), c.resid_pdrop), x);
    y = s.scope("mlp.c_fc").linear(s.scope("ln_2").layer_norm(x, norm), matrix(c.n_inner));
    y = s.scope("mlp.c_proj").linear(s.activate(y, c.activation_function), matrix(c.n_embd));
    x = s.add(s.dropout(y, c.resid_pdrop), x);
  }
  predict_tokens(b.scope(c.tie_word_embeddings ? "wte" : "lm_head"), b.scope("ln_f").layer_norm(x, norm),
                 size.words(c.vocab_size), size);
  b.graph().spare_weights = {".attn.bias", ".attn.masked_bias", "lm_head."};
}

}  // namespace

Model gpt2(std::string name, std::string summary, const Gpt2Config& config) {
  return language_model(std::move(name), std::move(summary), config.n_positions,
                        [config](const Builder& b, const ModelSize& size) { define_gpt2(b, size, config); });
}

Model gpt2() { return gpt2("gpt2", "the smallest GPT-2", {}); }

}  // namespace gradmark
