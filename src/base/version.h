#pragma once

#include <string_view>

namespace gradmark {

std::string_view version();

}  // namespace gradmark
