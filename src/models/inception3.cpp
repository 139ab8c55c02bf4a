#include "models/inception.h"

#include "models/families.h"

// Szegedy et al., "Rethinking the Inception Architecture for Computer Vision", as in torchvision and under its names,
// without the auxiliary classifier.
namespace gradmark {
namespace inception::v3 {
namespace {

Value pooled(const Builder& b, const Value& x, int channels) {
  return unit(b.scope("branch_pool"), b.average_pool(x, {}), {channels});
}

Value block_a(const Builder& b, const Value& x, int after_pool) {
  return b.concat({unit(b.scope("branch1x1"), x, {64}), units(b, x, {{"branch5x5_1", {48}}, {"branch5x5_2", {64, 5}}}),
                   units(b, x, {{"branch3x3dbl_1", {64}}, {"branch3x3dbl_2", {96, 3}}, {"branch3x3dbl_3", {96, 3}}}),
                   pooled(b, x, after_pool)});
}

Value block_b(const Builder& b, const Value& x) {
  return b.concat(
      {unit(b.scope("branch3x3"), x, valid(384, 2)),
       units(b, x, {{"branch3x3dbl_1", {64}}, {"branch3x3dbl_2", {96, 3}}, {"branch3x3dbl_3", valid(96, 2)}}),
       b.max_pool(x, kHalve)});
}

Value block_c(const Builder& b, const Value& x, int n) {
  return b.concat({unit(b.scope("branch1x1"), x, {192}),
                   units(b, x, {{"branch7x7_1", {n}}, {"branch7x7_2", across(n, 7)}, {"branch7x7_3", down(192, 7)}}),
                   units(b, x,
                         {{"branch7x7dbl_1", {n}},
                          {"branch7x7dbl_2", down(n, 7)},
                          {"branch7x7dbl_3", across(n, 7)},
                          {"branch7x7dbl_4", down(n, 7)},
                          {"branch7x7dbl_5", across(192, 7)}}),
                   pooled(b, x, 192)});
}

Value block_d(const Builder& b, const Value& x) {
  return b.concat({units(b, x, {{"branch3x3_1", {192}}, {"branch3x3_2", valid(320, 2)}}),
                   units(b, x,
                         {{"branch7x7x3_1", {192}},
                          {"branch7x7x3_2", across(192, 7)},
                          {"branch7x7x3_3", down(192, 7)},
                          {"branch7x7x3_4", valid(192, 2)}}),
                   b.max_pool(x, kHalve)});
}

Value block_e(const Builder& b, const Value& x) {
  const Value once = unit(b.scope("branch3x3_1"), x, {384});
  const Value twice = units(b, x, {{"branch3x3dbl_1", {448}}, {"branch3x3dbl_2", {384, 3}}});
  return b.concat({unit(b.scope("branch1x1"), x, {320}), unit(b.scope("branch3x3_2a"), once, across(384, 3)),
                   unit(b.scope("branch3x3_2b"), once, down(384, 3)),
                   unit(b.scope("branch3x3dbl_3a"), twice, across(384, 3)),
                   unit(b.scope("branch3x3dbl_3b"), twice, down(384, 3)), pooled(b, x, 192)});
}

void define(const Builder& b, const ModelSize& size) {
  Value x = units(b, symmetric_input(b, size),
                  {{"Conv2d_1a_3x3", valid(32, 2)}, {"Conv2d_2a_3x3", valid(32)}, {"Conv2d_2b_3x3", {64, 3}}});
  x = b.max_pool(units(b, b.max_pool(x, kHalve), {{"Conv2d_3b_1x1", {80}}, {"Conv2d_4a_3x3", valid(192)}}), kHalve);
  for (const auto& [name, width] : {std::pair{"Mixed_5b", 32}, {"Mixed_5c", 64}, {"Mixed_5d", 64}})
    x = block_a(b.scope(name), x, width);
  x = block_b(b.scope("Mixed_6a"), x);
  for (const auto& [name, width] :
       {std::pair{"Mixed_6b", 128}, {"Mixed_6c", 160}, {"Mixed_6d", 160}, {"Mixed_6e", 192}})
    x = block_c(b.scope(name), x, width);
  x = block_e(b.scope("Mixed_7c"), block_e(b.scope("Mixed_7b"), block_d(b.scope("Mixed_7a"), x)));
  b.classify(b.scope("fc").linear(b.dropout(b.global_average_pool(x), 0.5F), size.classes));
  b.graph().spare_weights = {"AuxLogits."};
}

}  // namespace
}  // namespace inception::v3

Model inception3() {
  return {.name = "inception3",
          .summary = "as in torchvision",
          .usual_batch = 64,
          .image_size = 299,
          .define = inception::v3::define};
}

}  // namespace gradmark
