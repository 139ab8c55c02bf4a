#include "data/batch.h"

namespace gradmark {

SyntheticBatch::SyntheticBatch(int size, int image_size, int classes, Random random)
    : classes_(classes), random_(random) {
  batch_.labels.resize(size);
  batch_.pixels.resize(size_t{3} * size * image_size * image_size);
  for (uint8_t& byte : batch_.pixels) byte = static_cast<uint8_t>(random_.next());
}

const Batch& SyntheticBatch::next() {
  for (int64_t& label : batch_.labels) label = random_.below(classes_);
  batch_.count = static_cast<int>(batch_.labels.size());
  return batch_;
}

const Batch& SyntheticBatch::as_padding() {
  next();
  batch_.count = 0;
  return batch_;
}

}  // namespace gradmark
