#pragma once

#include <cstdint>
#include <vector>

#include "base/random.h"

namespace gradmark {

struct Batch {
  // [batch][height][width][red, green, blue]
  std::vector<uint8_t> pixels;
  // The same, normalised, if that was asked for.
  std::vector<float> floats;
  std::vector<int64_t> labels;
  // The samples that count. At the end of the data, copies of them fill the rest.
  int count = 0;
};

// Noise that is made once. The labels are drawn anew for each step: a model that learned the batch by heart would have
// vanishing gradients, and denormal numbers would then slow it down.
class SyntheticBatch {
 public:
  SyntheticBatch(int size, int image_size, int classes, Random random);

  const Batch& next();
  // The same, with a count of zero.
  const Batch& as_padding();

 private:
  int classes_;
  Random random_;
  Batch batch_;
};

}  // namespace gradmark
