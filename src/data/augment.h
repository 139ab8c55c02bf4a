#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/random.h"
#include "data/image.h"

namespace gradmark {

// Inception's crop: 8% to 100% of the area, at an aspect ratio from 3/4 to 4/3. The ratio and then the height are drawn
// evenly, as TensorFlow's sample_distorted_bounding_box draws them.
Region random_crop(Size image, Random& random);

// The central square of 95% of the shorter side, which is what timm's ResNet weights are scored with.
Region centre_crop(Size image);

// Turns records into the square RGB images that a model takes. It keeps its buffers, so each thread has one.
class Augmenter {
 public:
  explicit Augmenter(int side) : side_(side) {}

  // A random crop and flip. Both throw Damage.
  void for_training(const Record& record, Random random, uint8_t* rgb);
  void for_inference(const Record& record, uint8_t* rgb);

 private:
  int side_;
  Decoder decoder_;
};

}  // namespace gradmark
