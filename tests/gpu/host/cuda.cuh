#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>

#include "gpu/host/blocks.h"

// What the kernels use of CUDA, for the host's compiler.
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define GRADMARK_UNROLL
#define GRADMARK_ROLLED

namespace gradmark::cuda::kernels {

using std::max;
using std::min;

inline const host::Index& blockIdx = host::block_index;
inline const host::Index& threadIdx = host::thread_index;
inline double host_clock = 0;

[[noreturn]] inline void misaligned() {
  std::fputs("a kernel made an access that is not aligned\n", stderr);
  std::abort();
}

inline void __syncthreads() { host::barrier(); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __expf(float value) { return std::exp(value); }
inline float rsqrtf(float value) { return 1 / std::sqrt(value); }
inline void atomicAdd(float* sum, float value) { *sum += value; }
inline void atomicMax(unsigned* greatest, unsigned value) { *greatest = max(*greatest, value); }
// Stricter than a GPU's, since all of a block's warps must come to it.
inline float __shfl_xor_sync(unsigned /*mask*/, float value, int distance) {
  static std::array<std::array<float, 1024>, 2> in_turn;
  std::array<float, 1024>& offered = in_turn.at(host::barriers_passed() % 2);
  offered.at(threadIdx.x) = value;
  host::barrier();
  return offered.at(threadIdx.x ^ distance);
}
inline int __float2int_rn(float value) { return static_cast<int>(std::lrint(value)); }
inline float from_fp16(unsigned short bits) { return static_cast<float>(std::bit_cast<_Float16>(bits)); }
inline unsigned short to_fp16(float value) { return std::bit_cast<unsigned short>(static_cast<_Float16>(value)); }
inline unsigned long long nanoseconds() { return static_cast<unsigned long long>(host_clock * 1e9); }

}  // namespace gradmark::cuda::kernels
