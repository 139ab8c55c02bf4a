#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tensor/device.h"

// A LibTorch device that computes on the CPU, but has memory of its own as far as LibTorch can tell, and refuses any
// host tensor but a scalar, as CUDA does. Its streams keep a clock, so that it can run behind the host.
//   STAND_IN_OPERATION_SECONDS  what each operation takes on that clock (default: nothing)
//   STAND_IN_FAULTY             if set, convolutions come out wrong
//   STAND_IN_BROKEN             a kernel's name: its last block does nothing. With "/barriers", they do not hold.
//   STAND_IN_NO_FUSIONS         if set, its cuDNN has only plain convolutions
//   STAND_IN_PRECOMPILED        if set, it fuses in int8 only with a residual
namespace gradmark::stand_in {

constexpr Device kDevice{.kind = Device::Kind::kPrivateUse, .capability = kAda};

struct Counts {
  int64_t capacity = int64_t{1} << 40;
  int64_t held = 0;
  int64_t peak = 0;
  // Times that the host waited for everything that was queued.
  int64_t synchronizations = 0;
  int64_t fused_convolutions = 0;
  int64_t replays = 0;
  int64_t allocations = 0;
  // By our kernels' names.
  std::map<std::string, int64_t> launches;
};

Counts& counts();

// What is wrong with one of ATen's operations. It is `slow`, it `hangs`, the GPU is `lost` in it, it always `flips` the
// lowest bit of its result's first value, or it does so once, after it has been right twice, and so `glitches`.
struct Fault {
  std::string kind;
  std::string operation;
  int calls = 0;
};
std::vector<Fault>& faults();

// Adds one operation's time to the current stream's, and returns when that will have done all that is queued.
double queue_operation();

}  // namespace gradmark::stand_in
