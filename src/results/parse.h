#pragma once

#include <string_view>

#include "base/json.h"

namespace gradmark {

// Json::parse() for result files, of which there may be thousands. Throws Error if it is not JSON, or is nested deeply.
Json parse_result_text(std::string_view text);

}  // namespace gradmark
