#pragma once

#include <array>

namespace gradmark {

// Of the red, green and blue bytes of ImageNet, as timm and torchvision have them.
constexpr std::array kImagenetMean{123.675F, 116.28F, 103.53F};
constexpr std::array kImagenetDeviation{58.395F, 57.12F, 57.375F};

}  // namespace gradmark
