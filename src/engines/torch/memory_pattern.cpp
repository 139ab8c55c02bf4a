#include <ATen/ops/arange.h>
#include <ATen/ops/bitwise_xor.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros.h>

#include <bit>

#include "base/clock.h"
#include "base/math/random.h"
#include "device/aten.h"
#include "device/gpu.h"
#include "engines/soundness.h"

namespace gradmark {

MemoryTest test_memory(const Device& device, int64_t bytes, double seconds, const ShareDone& on_progress) {
  // Small enough for the working arrays to fit beside the blocks.
  const auto block_bytes = std::min<int64_t>(256 << 20, std::bit_floor(static_cast<uint64_t>(bytes) / 128));
  const auto words = at::TensorOptions(at::kLong).device(to_aten(device));
  const at::Tensor addresses = at::arange(block_bytes / 8, words).mul_(static_cast<int64_t>(Random::kStride));
  at::Tensor difference = at::empty_like(addresses);
  std::vector<at::Tensor> blocks;
  // Counting takes a block and an eighth, and the first launch of a kernel takes a little.
  while (std::ssize(blocks) * block_bytes < bytes && free_gpu_memory() > 3 * block_bytes)
    blocks.push_back(at::empty_like(addresses));

  MemoryTest test{.bytes = std::ssize(blocks) * block_bytes};
  const auto key_of = [&](size_t block) {
    const uint64_t key = Random{static_cast<uint64_t>(test.passes / 2), block}.next();
    return static_cast<int64_t>(test.passes % 2 == 0 ? key : ~key);
  };
  for (const double start = now(); test.passes % 2 == 1 || test.passes == 0 || now() - start < seconds; ++test.passes) {
    on_progress((now() - start) / seconds);
    for (size_t i = 0; i < blocks.size(); ++i) at::bitwise_xor_out(blocks[i], addresses, key_of(i));
    const at::Tensor wrong = at::zeros({}, words);
    for (size_t i = 0; i < blocks.size(); ++i)
      wrong.add_(at::bitwise_xor_out(difference, blocks[i], key_of(i)).ne(addresses).sum());
    test.wrong_words += wrong.item<int64_t>();
  }
  return test;
}

}  // namespace gradmark
