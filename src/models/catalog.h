#pragma once

#include <string_view>
#include <vector>

#include "models/model.h"

namespace gradmark {

const std::vector<Model>& all_models();

// Throws InputError, with a suggestion, if there is no such model.
const Model& find_model(std::string_view name);

}  // namespace gradmark
