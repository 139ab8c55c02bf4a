#include <array>

#include "models/families.h"
#include "models/resnet.h"

// Liu et al., "SSD: Single Shot MultiBox Detector", on ResNet-50 as NVIDIA's SSD300 v1.1 has it, and under its names.
namespace gradmark {
namespace {

void define_ssd(const Builder& b, const ModelSize& size) {
  // COCO's 80, and the background.
  constexpr int kClasses = 81;
  constexpr std::array kAnchors{4, 6, 6, 6, 4, 4};
  constexpr std::array<op::Conv, 5> kReductions{
      {{512, 3, 2}, {512, 3, 2}, {256, 3, 2}, {256, 3, 1, 0}, {256, 3, 1, 0}}};

  Value x = resnet50_for_detection(b.scope("feature_extractor.feature_extractor"), imagenet_input(b, size));
  std::vector<Value> offsets;
  std::vector<Value> scores;
  for (int level = 0; level < std::ssize(kAnchors); ++level) {
    if (level > 0) {
      const Builder s = b.scope("additional_blocks", level - 1);
      const op::Conv& reduction = kReductions.at(level - 1);
      x = s.relu(s.scope("1").batch_norm(s.scope("0").conv(x, {reduction.channels / 2})));
      x = s.relu(s.scope("4").batch_norm(s.scope("3").conv(x, reduction)));
    }
    const auto head = [&](const char* name, int values) {
      const Builder s = b.scope(name, level).with(&Builder::Style::spread, 0.01F);
      const Value y = s.conv(x, {.channels = kAnchors.at(level) * values, .kernel = 3, .bias = true});
      return s.reshape(y, {size.batch, values, kAnchors.at(level) * y.shape[2] * y.shape[3]});
    };
    offsets.push_back(head("loc", 4));
    scores.push_back(head("conf", kClasses));
  }
  b.detect(b.concat({b.concat(offsets, 2), b.concat(scores, 2)}));
}

}  // namespace

Model ssd300() {
  return {.name = "ssd300",
          .summary = "object detection on ResNet-50, as NVIDIA has it",
          .usual_batch = 64,
          .cpu_batch = 4,
          .image_size = 300,
          .classes = 0,
          .recipe = std::nullopt,
          .optimizer = {.learning_rate = 2.6e-4, .weight_decay = 5e-4},
          .define = define_ssd};
}

}  // namespace gradmark
