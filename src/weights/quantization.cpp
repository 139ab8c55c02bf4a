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
                                  float input_scale, int most) {
  QuantizedWeights quantized{fold_weights(graph, weights, group)};
  const size_t each = quantized.weights.size() / graph.nodes[group.head].shape[1];
  for (size_t first = 0; first < quantized.weights.size(); first += each) {
    const std::span channel = std::span(quantized.weights).subspan(first, each);
    const auto [low, high] = std::ranges::minmax(channel);
    const float scale = std::max({-low, high, 1e-20F}) / static_cast<float>(most);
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
