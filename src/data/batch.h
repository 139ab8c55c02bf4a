#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace gradmark {

struct Batch {
  // [batch][height][width][red, green, blue], or one grey value a pixel.
  std::vector<uint8_t> pixels;
  // In their place, if a GPU has decoded them: the same bytes in its memory.
  std::span<const std::byte> on_device;
  // The same, normalised, if that was asked for.
  std::vector<float> floats;
  std::vector<int64_t> labels;
  // The samples that count. At the end of the data, copies of them fill the rest.
  int count = 0;
};

}  // namespace gradmark
