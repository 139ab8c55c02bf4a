#include "models/resnet.h"

#include <fmt/format.h>

#include <array>

#include "models/families.h"

// He et al., "Deep Residual Learning for Image Recognition" and "Identity Mappings in Deep Residual Networks"; Xie et
// al., "Aggregated Residual Transformations"; Hu et al., "Squeeze-and-Excitation Networks".
// Parameters carry torchvision's names, which timm shares.
namespace gradmark {
namespace {

using Block = Value (*)(const Builder&, const Value&, int width, int stride);
using Depths = std::array<int, 4>;

// Each block starts close to the identity, so that a fresh network trains steadily with no learning-rate warm-up.
constexpr op::BatchNorm kLastInBlock{.initial_gain = 0.1F};

Value conv_bn(const Builder& b, int index, const Value& x, op::Conv conv, op::BatchNorm norm = {}) {
  const Value y = b.scope(fmt::format("conv{}", index)).conv(x, conv);
  return b.scope(fmt::format("bn{}", index)).batch_norm(y, norm);
}

Value shortcut(const Builder& b, const Value& x, int channels, int stride) {
  if (stride == 1 && x.channels() == channels) return x;
  const Value y = b.scope("downsample.0").conv(x, {.channels = channels, .stride = stride});
  return b.scope("downsample.1").batch_norm(y);
}

Value basic(const Builder& b, const Value& x, int width, int stride) {
  Value y = b.relu(conv_bn(b, 1, x, {.channels = width, .kernel = 3, .stride = stride}));
  y = conv_bn(b, 2, y, {.channels = width, .kernel = 3}, kLastInBlock);
  return b.relu(b.add(y, shortcut(b, x, width, stride)));
}

Value bottleneck(const Builder& b, const Value& x, int width, int first_stride, int second_stride) {
  Value y = b.relu(conv_bn(b, 1, x, {.channels = width, .stride = first_stride}));
  y = b.relu(conv_bn(b, 2, y, {.channels = width, .kernel = 3, .stride = second_stride}));
  y = conv_bn(b, 3, y, {.channels = 4 * width}, kLastInBlock);
  return b.relu(b.add(y, shortcut(b, x, 4 * width, first_stride * second_stride)));
}

// v1 strides on the first 1x1 convolution; v1.5 strides on the 3x3.
Value v1(const Builder& b, const Value& x, int width, int stride) { return bottleneck(b, x, width, stride, 1); }
Value v1_5(const Builder& b, const Value& x, int width, int stride) { return bottleneck(b, x, width, 1, stride); }

// Pre-activation, as tf_cnn_benchmarks has it: the stride is on the first 1x1, and the projection is not normalised.
Value v2(const Builder& b, const Value& x, int width, int stride) {
  const Value active = b.relu(b.scope("preact").batch_norm(x));
  Value y = b.relu(conv_bn(b, 1, active, {.channels = width, .stride = stride}));
  y = b.relu(conv_bn(b, 2, y, {.channels = width, .kernel = 3}, kLastInBlock));
  y = b.scope("conv3").conv(y, {.channels = 4 * width});
  if (x.shape == y.shape) return b.add(y, x);
  return b.add(y, b.scope("downsample.0").conv(active, {.channels = 4 * width, .stride = stride}));
}

Value squeeze_and_excite(const Builder& b, const Value& x) {
  const Value narrow = b.relu(b.scope("fc1").linear(b.global_average_pool(x), x.channels() / 16));
  return b.multiply(x, b.activate(b.scope("fc2").linear(narrow, x.channels()), op::Activation::kSigmoid));
}

// ResNeXt's, with 32 groups of at first 4 channels.
template <bool kExcites>
Value grouped(const Builder& b, const Value& x, int width, int stride) {
  Value y = b.relu(conv_bn(b, 1, x, {.channels = 2 * width}));
  y = b.relu(conv_bn(b, 2, y, {.channels = 2 * width, .kernel = 3, .stride = stride, .groups = 32}));
  y = conv_bn(b, 3, y, {.channels = 4 * width}, kLastInBlock);
  if (kExcites) y = squeeze_and_excite(b.scope("se"), y);
  return b.relu(b.add(y, shortcut(b, x, 4 * width, stride)));
}

constexpr op::Conv kStem{.channels = 64, .kernel = 7, .stride = 2};
constexpr op::MaxPool kStemPool{.kernel = 3, .stride = 2, .padding = 1};

Model resnet(std::string name, std::string summary, Block block, Depths depths, int usual_batch) {
  const auto define = [=](const Builder& b, const ModelSize& size) {
    Value x = b.relu(conv_bn(b, 1, imagenet_input(b, size), kStem));
    x = b.scope("maxpool").max_pool(x, kStemPool);
    for (int stage = 0; stage < 4; ++stage) {
      for (int i = 0; i < depths.at(stage); ++i) {
        x = block(b.scope(fmt::format("layer{}.{}", stage + 1, i)), x, 64 << stage, stage > 0 && i == 0 ? 2 : 1);
      }
    }
    if (block == v2) x = b.relu(b.scope("norm").batch_norm(x));
    b.classify(b.scope("fc").linear(b.scope("avgpool").global_average_pool(x), size.classes));
  };
  return {.name = std::move(name), .summary = std::move(summary), .usual_batch = usual_batch, .define = define};
}

}  // namespace

std::vector<Model> resnets() {
  std::vector<Model> models{resnet("resnet18", "as in torchvision", basic, {2, 2, 2, 2}, 256),
                            resnet("resnet34", "as in torchvision", basic, {3, 4, 6, 3}, 256)};
  for (const Depths depths : {Depths{3, 4, 6, 3}, Depths{3, 4, 23, 3}, Depths{3, 8, 36, 3}}) {
    const int layers = 3 * (depths[0] + depths[1] + depths[2] + depths[3]) + 2;
    const std::string name = fmt::format("resnet{}", layers);
    const int batch = layers == 50 ? 256 : 128;
    models.push_back(resnet(name, "v1.5, as in torchvision", v1_5, depths, batch));
    models.push_back(resnet(name + "-v1", "the original: strides on the first 1x1", v1, depths, batch));
    models.push_back(resnet(name + "-v2", "pre-activation, as in tf_cnn_benchmarks", v2, depths, batch));
  }
  models.push_back(resnet("resnext101-32x4d", "as in timm", grouped<false>, {3, 4, 23, 3}, 128));
  models.push_back(resnet("se-resnext101-32x4d", "as in timm", grouped<true>, {3, 4, 23, 3}, 128));
  return models;
}

Value resnet50_for_detection(const Builder& b, const Value& images) {
  Value x = b.max_pool(b.relu(b.scope("1").batch_norm(b.scope("0").conv(images, kStem))), kStemPool);
  for (int stage = 0; const int depth : {3, 4, 6}) {
    for (int i = 0; i < depth; ++i)
      x = v1_5(b.scope(std::to_string(4 + stage), i), x, 64 << stage, stage == 1 && i == 0 ? 2 : 1);
    ++stage;
  }
  return x;
}

}  // namespace gradmark
