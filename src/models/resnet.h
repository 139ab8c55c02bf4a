#pragma once

#include "models/model.h"

namespace gradmark {

// ResNet-50 v1.5 up to its third stage, which keeps its size, under the names that SSD gives it.
Value resnet50_for_detection(const Builder& b, const Value& images);

}  // namespace gradmark
