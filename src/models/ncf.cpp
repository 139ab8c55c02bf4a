#include "models/families.h"

// He et al., "Neural Collaborative Filtering", at NVIDIA's size for MovieLens 20M and under its names.
namespace gradmark {
namespace {

void define_ncf(const Builder& b, const ModelSize& size) {
  constexpr int kUsers = 138'493;
  constexpr int kItems = 26'744;
  const Value users = b.scope("users").indices(kUsers, {size.batch});
  const Value items = b.scope("items").indices(kItems, {size.batch});
  const Value user_factors = b.scope("mf_user_embed").embedding(users, kUsers, 64);
  const Value product = b.multiply(user_factors, b.scope("mf_item_embed").embedding(items, kItems, 64));
  Value x = b.concat({b.scope("mlp_user_embed").embedding(users, kUsers, 128),
                      b.scope("mlp_item_embed").embedding(items, kItems, 128)});
  for (int layer = 0; layer < 3; ++layer) x = b.dropout(b.relu(b.scope("mlp", layer).linear(x, 256 >> layer)), 0.5F);
  b.classify_binary(b.scope("final").linear(b.concat({product, x}), 1));
}

}  // namespace

Model ncf() {
  return without_images(
      {.name = "ncf",
       .summary = "recommendation on MovieLens 20M",
       .unit = "samples/s",
       .usual_batch = 1 << 20,
       .cpu_batch = 1 << 16,
       .optimizer =
           {.kind = OptimizerKind::kAdam, .learning_rate = 0.0045, .weight_decay = 0, .beta1 = 0.25, .beta2 = 0.5},
       .define = define_ncf});
}

}  // namespace gradmark
