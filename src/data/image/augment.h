#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/images.h"
#include "base/math/random.h"
#include "data/image/image.h"

namespace gradmark {

// Inception's crop: 8% to 100% of the area, at an aspect ratio from 3/4 to 4/3. The ratio and then the height are drawn
// evenly, as TensorFlow's sample_distorted_bounding_box draws them.
Region random_crop(Size image, Random& random, double least_area = ImageRecipe().least_area);

// The central square of this share of the shorter side.
Region centre_crop(Size image, double share = ImageRecipe().central_share);

// A part of a JPEG that is left for a GPU to decode and resize.
struct Crop {
  Record record;
  Region region;
  bool flips = false;

  bool is_pending() const { return !record.bytes.empty(); }
};

// Turns records into the square images that a model takes. It keeps its buffers, so each thread has one.
class Augmenter {
 public:
  explicit Augmenter(int side, ImageRecipe recipe = {}) : side_(side), recipe_(recipe) {}

  // All throw CorruptRecord.
  void for_training(const Record& record, Random random, uint8_t* pixels);
  void for_inference(const Record& record, uint8_t* pixels);
  // The same in two parts, without distorted colours. The first reads only the header, and takes the centre unless it
  // has random numbers. Its crop is not pending.
  Crop choose(const Record& record, Random* random);
  void cut(const Region& crop, bool flip, uint8_t* pixels);
  // For the record that choose() was last given.
  bool suits_a_gpu() const { return decoder_.is_plain_jpeg(); }
  void finish(const Crop& pending, uint8_t* pixels);

 private:
  int side_;
  ImageRecipe recipe_;
  std::vector<uint8_t> rgb_;
  Decoder decoder_;
};

}  // namespace gradmark
