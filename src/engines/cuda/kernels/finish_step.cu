#include "common.cuh"

namespace gradmark::cuda::kernels {

// One block adds up the losses [rows, 1], writes the Answer, and readies the state for the next step. The loss scale
// is halved after an overflow, and doubled after 2,000 good steps.
template <int V>
__device__ __forceinline__ void finish_step(Tiling t, float loss_factor, Tensor state, Tensor scaling_state,
                                            Tensor losses, Tensor answer) {
  const Share<V> share(t);
  Pack<V> sums{};
  share.for_rows([&](int row) { sums[0] += losses.get(row, 0); });
  share.for_sums(sums, {}, [&](int, float total, float) {
    StepState& now = state.at<StepState>();
    answer.set(0, kLoss, total * loss_factor);
    answer.set(0, kHasGradient, static_cast<float>(now.has_gradient | now.overflowed));
    answer.set(0, kOverflowed, static_cast<float>(now.overflowed));
    answer.set(0, kScaleUsed, loss_scale(scaling_state));
    answer.set(0, kExchangeWait, static_cast<float>(now.clock[1] - now.clock[0]) * 1e-9F);
    if (now.overflowed != 0) {
      ++now.halvings;
      now.good_steps = 0;
    } else {
      ++now.updates;
      if (++now.good_steps == 2000) {
        if (now.halvings > -111) --now.halvings;
        now.good_steps = 0;
      }
    }
    answer.set(0, kNextScale, loss_scale(scaling_state));
    ++now.steps;
    now.overflowed = now.has_gradient = 0;
  });
}

}  // namespace gradmark::cuda::kernels
