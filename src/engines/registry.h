#pragma once

#include <string_view>

#include "engines/engine.h"

namespace gradmark {

// Throws InputError if there is no engine of that name.
const Engine& engine_named(std::string_view name);

}  // namespace gradmark
