#pragma once

#include <vector>

#include "models/model.h"

namespace gradmark {

std::vector<Model> resnets();

}  // namespace gradmark
