#include "data/image/augment.h"

#include <algorithm>
#include <cmath>

#include "data/image/colours.h"
#include "data/image/resize.h"

namespace gradmark {

Region random_crop(Size image, Random& random, double least_area) {
  const double area = static_cast<double>(image.width) * image.height;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double ratio = random.uniform(3.0 / 4, 4.0 / 3);
    const auto least = static_cast<int>(std::ceil(std::sqrt(least_area * area / ratio)));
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

Region centre_crop(Size image, double share) {
  const auto side = static_cast<int>(std::lround(share * std::min(image.width, image.height)));
  return {(image.width - side) / 2, (image.height - side) / 2, side, side};
}

Crop Augmenter::choose(const Record& record, Random* random) {
  const Size image = decoder_.open(record);
  if (random == nullptr || recipe_.training == ImageRecipe::Training::kWhole)
    return {.region = centre_crop(image, recipe_.central_share)};
  Region crop = centre_crop(image, 0.9);
  if (recipe_.training == ImageRecipe::Training::kShift) {
    crop = {random->below(image.width - crop.width + 1), random->below(image.height - crop.height + 1), crop.width,
            crop.height};
  } else {
    crop = random_crop(image, *random, recipe_.least_area);
  }
  return {.region = crop, .flips = random->below(2) == 1};
}

void Augmenter::for_training(const Record& record, Random random, uint8_t* pixels) {
  const Crop crop = choose(record, &random);
  cut(crop.region, crop.flips, pixels);
  if (recipe_.distorts_colours && recipe_.training != ImageRecipe::Training::kWhole)
    distort_colours({pixels, size_t{3} * side_ * side_}, random);
}

void Augmenter::for_inference(const Record& record, uint8_t* pixels) {
  cut(choose(record, nullptr).region, /*flip=*/false, pixels);
}

void Augmenter::finish(const Crop& pending, uint8_t* pixels) {
  decoder_.open(pending.record);
  cut(pending.region, pending.flips, pixels);
}

void Augmenter::cut(const Region& crop, bool flip, uint8_t* pixels) {
  if (recipe_.channels == 3) return resize_bilinear(decoder_.decode(crop), side_, flip, pixels);
  rgb_.resize(size_t{3} * side_ * side_);
  resize_bilinear(decoder_.decode(crop), side_, flip, rgb_.data());
  to_grey(rgb_, pixels);
}

}  // namespace gradmark
