#include "data/augment.h"

#include <algorithm>
#include <cmath>

#include "data/resize.h"

namespace gradmark {

Region random_crop(Size image, Random& random) {
  const double area = static_cast<double>(image.width) * image.height;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double ratio = random.uniform(3.0 / 4, 4.0 / 3);
    const auto least = static_cast<int>(std::ceil(std::sqrt(0.08 * area / ratio)));
    const int most = std::min(image.height, static_cast<int>(image.width / ratio));
    if (least > most) continue;
    const int height = least + random.below(most - least + 1);
    const auto width = static_cast<int>(std::lround(height * ratio));
    return {random.below(image.width - width + 1), random.below(image.height - height + 1), width, height};
  }
  // A long, thin image: the largest central crop of an allowed shape.
  const int width = std::min(image.width, image.height * 4 / 3);
  const int height = std::min(image.height, image.width * 4 / 3);
  return {(image.width - width) / 2, (image.height - height) / 2, width, height};
}

Region centre_crop(Size image) {
  const auto side = static_cast<int>(std::lround(0.95 * std::min(image.width, image.height)));
  return {(image.width - side) / 2, (image.height - side) / 2, side, side};
}

void Augmenter::for_training(const Record& record, Random random, uint8_t* rgb) {
  const Region crop = random_crop(decoder_.open(record), random);
  resize_bilinear(decoder_.decode(crop), side_, /*flip=*/random.below(2) == 1, rgb);
}

void Augmenter::for_inference(const Record& record, uint8_t* rgb) {
  resize_bilinear(decoder_.decode(centre_crop(decoder_.open(record))), side_, /*flip=*/false, rgb);
}

}  // namespace gradmark
