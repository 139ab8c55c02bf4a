#include "weights/quantization.h"

#include <algorithm>
#include <cmath>

#include "weights/folding.h"

namespace gradmark {

float best_range(std::span<const float> counts, float largest) {
  constexpr int kStepsInAnOctave = 8;
  if (!(largest > 0) || !std::isfinite(largest)) return 1;
  const double top = std::ceil(std::log2(largest) * kStepsInAnOctave);
  double best = largest;
  double least_loss = INFINITY;
  for (int step = 0; step < 4 * kStepsInAnOctave; ++step) {
    const double range = std::exp2((top - step) / kStepsInAnOctave);
    double loss = 0;
    // The first bin is mostly a ReLU's zeros, which lose nothing.
    for (size_t bin = 1; bin < counts.size(); ++bin) {
      const double value = (static_cast<double>(bin) + 0.5) / static_cast<double>(counts.size()) * largest;
      loss += counts[bin] * (value > range ? std::pow(value - range, 2) : std::pow(range / 127, 2) / 12);
    }
    if (loss >= least_loss) continue;
    least_loss = loss;
    best = range;
  }
  return static_cast<float>(best);
}

QuantizedWeights quantize_weights(const Graph& graph, const Weights& weights, const FusionGroup& group,
                                  float input_scale, bool limits_pairs) {
  QuantizedWeights quantized{fold_weights(graph, weights, group)};
  const Shape& shape = graph.parameters[graph.nodes[group.head].parameters[0]].shape;
  const size_t each = quantized.weights.size() / shape[0];
  const size_t window = each / shape[1];
  for (size_t first = 0; first < quantized.weights.size(); first += each) {
    const std::span channel = std::span(quantized.weights).subspan(first, each);
    const auto [low, high] = std::ranges::minmax(channel);
    float largest = std::max({-low, high, 1e-20F});
    if (limits_pairs && shape[1] % 2 != 0) largest *= 2;
    for (size_t i = 0; limits_pairs && i + window < each; ++i) {
      if (i / window % 2 == 0) largest = std::max(largest, std::abs(channel[i] + channel[i + window]));
    }
    const float scale = largest / 127;
    for (float& weight : channel) weight = std::nearbyint(weight / scale);
    quantized.scales.push_back(scale * input_scale);
  }
  return quantized;
}

std::vector<float> times(std::vector<float> values, float factor) {
  for (float& value : values) value *= factor;
  return values;
}

}  // namespace gradmark
