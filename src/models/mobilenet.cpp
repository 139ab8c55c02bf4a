#include <array>

#include "models/families.h"

// Sandler et al., "MobileNetV2: Inverted Residuals and Linear Bottlenecks", under torchvision's names.
namespace gradmark {
namespace {

Value conv_bn_relu6(const Builder& b, const Value& x, op::Conv conv) {
  return b.activate(b.scope("1").batch_norm(b.scope("0").conv(x, conv)), op::Activation::kRelu6);
}

Value inverted_residual(const Builder& b, const Value& x, int expansion, int channels, int stride) {
  const int wide = expansion * x.channels();
  int index = 0;
  Value y = expansion == 1 ? x : conv_bn_relu6(b.scope("conv", index++), x, {wide});
  y = conv_bn_relu6(b.scope("conv", index), y, {.channels = wide, .kernel = 3, .stride = stride, .groups = wide});
  y = b.scope("conv", index + 2).batch_norm(b.scope("conv", index + 1).conv(y, {channels}));
  return y.shape == x.shape ? b.add(y, x) : y;
}

void define_mobilenet(const Builder& b, const ModelSize& size) {
  constexpr std::array<std::array<int, 4>, 7> kStages{
      {{1, 16, 1, 1}, {6, 24, 2, 2}, {6, 32, 3, 2}, {6, 64, 4, 2}, {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}}};
  Value x = conv_bn_relu6(b.scope("features.0"), imagenet_input(b, size), {32, 3, 2});
  int index = 1;
  for (const auto& [expansion, channels, count, stride] : kStages) {
    for (int i = 0; i < count; ++i)
      x = inverted_residual(b.scope("features", index++), x, expansion, channels, i == 0 ? stride : 1);
  }
  x = b.global_average_pool(conv_bn_relu6(b.scope("features", index), x, {1280}));
  b.classify(b.scope("classifier.1").linear(b.dropout(x, 0.2F), size.classes));
}

}  // namespace

Model mobilenet_v2() { return {.name = "mobilenet-v2", .summary = "as in torchvision", .define = define_mobilenet}; }

}  // namespace gradmark
