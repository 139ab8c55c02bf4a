#pragma once

#include <array>
#include <cstdint>

namespace gradmark {

// Of the red, green and blue bytes of ImageNet, as timm and torchvision have them.
constexpr std::array kImagenetMean{123.675F, 116.28F, 103.53F};
constexpr std::array kImagenetDeviation{58.395F, 57.12F, 57.375F};

// How a model's images are cut from those of a data set.
struct ImageRecipe {
  enum class Training : uint8_t {
    // A crop of random area and shape, and a flip.
    kInception,
    // A shift by up to a tenth, and a flip.
    kShift,
    kWhole
  };

  Training training = Training::kInception;
  // For Inception's crop.
  double least_area = 0.08;
  // Of the shorter side, for inference. The default is what timm's ResNet weights are scored with.
  double central_share = 0.95;
  // 3, or 1 for grey.
  int channels = 3;
  // Whether training also varies brightness, saturation, hue and contrast.
  bool distorts_colours = false;
};

}  // namespace gradmark
