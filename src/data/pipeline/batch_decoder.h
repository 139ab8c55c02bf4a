#pragma once

#include <span>
#include <vector>

#include "data/image/augment.h"

namespace gradmark {

// Decodes and resizes a whole batch in a device's memory. One thread at a time uses it.
class BatchDecoder {
 public:
  virtual ~BatchDecoder() = default;

  // Decodes the crops that are pending, and returns the indices of those that it could not.
  virtual std::vector<int> decode(const std::vector<Crop>& crops) = 0;
  // Makes sample i of crops[order[i]]; for one that is no longer pending, `pixels` has the finished image at that
  // index. Returns the batch's bytes on the device once they are there. They stay until the next call.
  virtual std::span<const std::byte> assemble(const std::vector<Crop>& crops, std::span<const uint8_t> pixels,
                                              const std::vector<int>& order) = 0;
};

}  // namespace gradmark
