#include "models/inception.h"

#include "models/families.h"

// Szegedy et al., "Inception-v4, Inception-ResNet and the Impact of Residual Connections on Learning", under timm's
// names.
namespace gradmark {
namespace inception::v4 {
namespace {

Value pooled(const Builder& b, const Value& x, int channels) {
  return unit(b.scope("branch3.1"), b.average_pool(x, {.counts_padding = false}), {channels});
}

Value stem(const Builder& b, Value x) {
  x = column(b, x, {valid(32, 2), valid(32), {64, 3}});
  x = b.concat({b.max_pool(x, kHalve), unit(b.scope("3.conv"), x, valid(96, 2))});
  x = b.concat({column(b.scope("4.branch0"), x, {{64}, valid(96)}),
                column(b.scope("4.branch1"), x, {{64}, across(64, 7), down(64, 7), valid(96)})});
  return b.concat({unit(b.scope("5.conv"), x, valid(192, 2)), b.max_pool(x, kHalve)});
}

Value block_a(const Builder& b, const Value& x) {
  return b.concat({unit(b.scope("branch0"), x, {96}), column(b.scope("branch1"), x, {{64}, {96, 3}}),
                   column(b.scope("branch2"), x, {{64}, {96, 3}, {96, 3}}), pooled(b, x, 96)});
}

Value reduction_a(const Builder& b, const Value& x) {
  return b.concat({unit(b.scope("branch0"), x, valid(384, 2)),
                   column(b.scope("branch1"), x, {{192}, {224, 3}, valid(256, 2)}), b.max_pool(x, kHalve)});
}

Value block_b(const Builder& b, const Value& x) {
  return b.concat({unit(b.scope("branch0"), x, {384}),
                   column(b.scope("branch1"), x, {{192}, across(224, 7), down(256, 7)}),
                   column(b.scope("branch2"), x, {{192}, down(192, 7), across(224, 7), down(224, 7), across(256, 7)}),
                   pooled(b, x, 128)});
}

Value reduction_b(const Builder& b, const Value& x) {
  return b.concat({column(b.scope("branch0"), x, {{192}, valid(192, 2)}),
                   column(b.scope("branch1"), x, {{256}, across(256, 7), down(320, 7), valid(320, 2)}),
                   b.max_pool(x, kHalve)});
}

Value block_c(const Builder& b, const Value& x) {
  const Value shallow = unit(b.scope("branch1_0"), x, {384});
  const Value deep = units(b, x, {{"branch2_0", {384}}, {"branch2_1", down(448, 3)}, {"branch2_2", across(512, 3)}});
  return b.concat({unit(b.scope("branch0"), x, {256}), unit(b.scope("branch1_1a"), shallow, across(256, 3)),
                   unit(b.scope("branch1_1b"), shallow, down(256, 3)),
                   unit(b.scope("branch2_3a"), deep, across(256, 3)), unit(b.scope("branch2_3b"), deep, down(256, 3)),
                   pooled(b, x, 256)});
}

void define(const Builder& b, const ModelSize& size) {
  Value x = stem(b.scope("features"), symmetric_input(b, size));
  int index = 6;
  for (const auto& [block, count] :
       {std::pair{&block_a, 4}, {&reduction_a, 1}, {&block_b, 7}, {&reduction_b, 1}, {&block_c, 3}}) {
    for (int i = 0; i < count; ++i) x = block(b.scope("features", index++), x);
  }
  b.classify(b.scope("last_linear").linear(b.dropout(b.global_average_pool(x), 0.2F), size.classes));
}

}  // namespace
}  // namespace inception::v4

Model inception4() {
  return {.name = "inception4",
          .summary = "as in timm",
          .usual_batch = 64,
          .cpu_batch = 8,
          .image_size = 299,
          .define = inception::v4::define};
}

}  // namespace gradmark
