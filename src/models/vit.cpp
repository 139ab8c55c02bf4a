#include "models/families.h"
#include "models/transformer.h"

// Dosovitskiy et al., "An Image is Worth 16x16 Words".
namespace gradmark {
namespace {

void define_vit(const Builder& root, const ModelSize& size) {
  constexpr int kWidth = 768;
  constexpr op::LayerNorm kNorm{.epsilon = 1e-12F};
  const Builder b = transformer_style(root, size);
  const Builder e = b.scope("vit.embeddings");
  Value x =
      e.scope("patch_embeddings.projection")
          .conv(symmetric_input(b, size), {.channels = kWidth, .kernel = 16, .stride = 16, .padding = 0, .bias = true});
  x = e.transpose(e.reshape(x, {size.batch, kWidth, x.shape[2] * x.shape[3]}));
  x = e.concat({e.token("cls_token", {size.batch, 1, kWidth}), x});
  x = e.add_positions(x, "position_embeddings", static_cast<int>(x.shape[1]));
  for (int i = 0; i < size.layers(12); ++i) {
    const Builder s = b.scope("vit.encoder.layer", i);
    const Value y = self_attention(s.scope("attention.attention"), s.scope("layernorm_before").layer_norm(x, kNorm), 0);
    x = s.add(s.scope("attention.output.dense").linear(y, kWidth), x);
    x = s.add(feed_forward(s, s.scope("layernorm_after").layer_norm(x, kNorm)), x);
  }
  x = b.summarize(b.scope("vit.layernorm").layer_norm(x, kNorm), op::Summarize::kFirst);
  b.classify(b.scope("classifier").linear(x, size.classes));
}

}  // namespace

Model vit_b16() {
  return {.name = "vit-b16",
          .summary = "the base vision transformer, on patches of 16",
          .usual_batch = 128,
          .cpu_batch = 8,
          .optimizer = kTransformerOptimizer,
          .define = define_vit};
}

}  // namespace gradmark
