#include "common.cuh"

namespace gradmark::cuda::kernels {

// The optimiser, by PyTorch's rules, over all parameters at once. It unscales the gradients, does nothing after an
// overflow, and also writes the 16-bit weights that the next step multiplies with. Those and the slots are optional.
// Reads the gradients, reads and writes the weights and the slots, and writes the 16-bit weights.
template <int V>
__device__ __forceinline__ void update(Tiling t, Update u, Tensor state, Tensor scaling_state, Tensor gradients,
                                       Tensor weights, Tensor first_slot, Tensor second_slot, Tensor narrow_weights) {
  StepState& now = state.at<StepState>();
  if (now.overflowed != 0) return;
  const Share<V> share(t);
  const int c = share.channel;
  const float unscale = 1 / loss_scale(scaling_state);
  // Adam's corrections for the zeros that its means start from.
  const float updates = static_cast<float>(now.updates + 1);
  const float adam_rate = u.learning_rate / -expm1f(updates * u.first.logarithm);
  const float adam_spread = 1 / sqrtf(-expm1f(updates * u.second.logarithm));
  bool has_gradient = false;
  share.for_rows([&](int row) {
    const Pack<V> gradient = gradients.load<V>(row, c);
    Pack<V> w = weights.load<V>(row, c);
    Pack<V> first = first_slot.load<V>(row, c);
    Pack<V> second = second_slot.load<V>(row, c);
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      has_gradient |= gradient[v] != 0;
      float g = gradient[v] * unscale;
      if (u.rule == Rule::kAdamW) {
        w[v] -= u.learning_rate * u.weight_decay * w[v];
      } else {
        g += u.weight_decay * w[v];
      }
      if (u.rule == Rule::kAdam || u.rule == Rule::kAdamW) {
        first[v] += u.first.rest * (g - first[v]);
        second[v] = u.second.keep * second[v] + u.second.rest * g * g;
        w[v] -= adam_rate * first[v] / (sqrtf(second[v]) * adam_spread + u.epsilon);
        continue;
      }
      if (u.rule == Rule::kMomentum || u.rule == Rule::kNesterov) {
        first[v] = u.first.keep * first[v] + g;
        g = u.rule == Rule::kNesterov ? g + u.first.keep * first[v] : first[v];
      } else if (u.rule == Rule::kRmsProp) {
        first[v] = u.second.keep * first[v] + u.second.rest * g * g;
        g /= sqrtf(first[v]) + u.epsilon;
      } else if (u.rule == Rule::kAdadelta) {
        first[v] = u.second.keep * first[v] + u.second.rest * g * g;
        g *= sqrtf((second[v] + u.epsilon) / (first[v] + u.epsilon));
        second[v] = u.second.keep * second[v] + u.second.rest * g * g;
      }
      w[v] -= u.learning_rate * g;
    }
    weights.store(row, c, w);
    first_slot.store(row, c, first);
    second_slot.store(row, c, second);
    narrow_weights.store(row, c, w);
  });
  if (has_gradient) now.has_gradient = 1;
}

}  // namespace gradmark::cuda::kernels
