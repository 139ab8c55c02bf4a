#pragma once

#include <string_view>

#include "engines/engine.h"

namespace gradmark {

// `device` is as PyTorch spells it. Throws InputError if there is no engine of that name.
const Engine& engine_named(std::string_view name, std::string_view device = "cpu");

}  // namespace gradmark
