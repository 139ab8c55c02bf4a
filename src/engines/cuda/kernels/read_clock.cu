#include "common.cuh"

namespace gradmark::cuda::kernels {

#ifdef __CUDA_ARCH__
__device__ __forceinline__ unsigned long long nanoseconds() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}
#endif

// One thread notes the time in the state. Events cannot time a part of a CUDA graph's replay.
template <int V>
__device__ __forceinline__ void read_clock(Tiling /*t*/, int which, Tensor state) {
  state.at<StepState>().clock[which] = nanoseconds();
}

}  // namespace gradmark::cuda::kernels
