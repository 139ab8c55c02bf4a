#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "engines/engine.h"

// Tests of whether a device keeps and computes the same bits every time. Each goes on for about `seconds`, and tells
// `on_progress` the share of them that has passed.
namespace gradmark {

using ShareDone = std::function<void(double share)>;

struct MemoryTest {
  int64_t bytes = 0;
  int64_t passes = 0;
  // Of 64 bits, over all passes.
  int64_t wrong_words = 0;
};

// Writes `bytes` of a GPU's memory, or as many as are free, and then reads them back. Each word depends on its address,
// and every second pass inverts the one before, so each bit is seen as 0 and as 1.
MemoryTest test_memory(const Device& device, int64_t bytes, double seconds, const ShareDone& on_progress);

struct Repetitions {
  // Such as "products of 8192 by 8192 in fp32 and bf16".
  std::string work;
  int64_t count = 0;
  // Those whose bits were not the first one's.
  int64_t differing = 0;
  // Of the first one's bits.
  uint64_t digest = 0;
};

// Both turn on LibTorch's deterministic algorithms, for the rest of the process.
Repetitions repeat_products(const EngineSettings& settings, double seconds, const ShareDone& on_progress);
Repetitions repeat_training(const EngineSettings& settings, double seconds, const ShareDone& on_progress);

}  // namespace gradmark
