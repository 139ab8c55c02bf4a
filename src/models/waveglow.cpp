#include <fmt/format.h>

#include <numbers>

#include "base/error.h"
#include "models/declared.h"
#include "models/families.h"

// Prenger et al., "WaveGlow", at NVIDIA's size and under its names. engines/torch/waveglow.cpp computes it.
namespace gradmark {
namespace {

// A convolution with weight normalisation.
double normed(const Builder& b, const Shape& shape) {
  const float spread = declared::spread_of(shape);
  b.parameter("bias", {.shape = {shape[0]}, .spread = spread});
  // The length that such a row has on average.
  b.parameter("weight_g", {.shape = {shape[0], 1, 1}, .centre = std::numbers::inv_sqrt3_v<float>});
  b.parameter("weight_v", {.shape = shape, .spread = spread});
  return static_cast<double>(element_count(shape));
}

void define_waveglow(const Builder& b, const ModelSize& size) {
  constexpr int64_t kMels = 80;
  constexpr int64_t kGroup = 8;
  constexpr int64_t kWidth = 512;
  constexpr int kFlows = 12;
  constexpr int kLayers = 8;
  const int64_t samples = size.sequence_length;
  if (samples % kGroup != 0) {
    throw InputError(fmt::format("waveglow takes audio in groups of 8 samples, and {} is not a multiple of 8", samples),
                     "change --sequence-length");
  }
  const int64_t frames = samples / 256 + 1;
  b.scope("mel").input(DType::kFp32, {size.batch, kMels, frames});
  // In inference it is the noise that the audio is made from.
  b.scope("audio").input(DType::kFp32, {size.batch, samples});

  const double a_frame = declared::matrix(b.scope("upsample"), {kMels, kMels, 1024}, true);
  double a_group = 0;
  for (int flow = 0; flow < kFlows; ++flow) {
    // Two channels leave after every four flows.
    const int64_t channels = kGroup - 2L * (flow / 4);
    b.scope("convinv", flow).parameter("conv.weight", {.shape = {channels, channels, 1}, .identity = true});
    const Builder s = b.scope("WN", flow);
    a_group +=
        static_cast<double>(channels * (channels + kWidth)) + normed(s.scope("start"), {kWidth, channels / 2, 1});
    for (int i = 0; i < kLayers; ++i) {
      a_group += normed(s.scope("in_layers", i), {2 * kWidth, kWidth, 3});
      a_group += normed(s.scope("cond_layers", i), {2 * kWidth, kMels * kGroup, 1});
      a_group += normed(s.scope("res_skip_layers", i), {i + 1 < kLayers ? 2 * kWidth : kWidth, kWidth, 1});
    }
    // At zero, so that each coupling starts by changing nothing.
    s.parameter("end.weight", {.shape = {channels, kWidth, 1}});
    s.parameter("end.bias", {.shape = {channels}});
  }

  const double groups = (b.graph().units *= static_cast<double>(samples)) / kGroup;
  const double values_a_group = (size.mode == Mode::kTrain ? 4.5 * kFlows * kLayers : 12.0) * kWidth;
  // The normalised weights are a second copy of the model.
  b.whole_model(Handwritten{Handwritten::Kind::kWaveGlow,
                            2 * (static_cast<double>(size.batch * frames) * a_frame + groups * a_group),
                            groups * values_a_group + a_group,
                            {size.batch, samples}});
}

}  // namespace

Model waveglow() {
  return without_images({.name = "waveglow",
                         .summary = "mel spectrograms to audio",
                         .unit = "samples/s",
                         .usual_batch = 8,
                         .cpu_batch = 1,
                         .sequence_length = 8000,
                         .optimizer = {.kind = OptimizerKind::kAdam, .learning_rate = 1e-5, .weight_decay = 0},
                         .define = define_waveglow});
}

}  // namespace gradmark
