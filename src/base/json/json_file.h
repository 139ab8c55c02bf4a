#pragma once

#include "base/io/files.h"
#include "base/json/json.h"

namespace gradmark {

// The JSON object in a text file, of at most so many values. Throws InputError with this remedy.
nlohmann::json read_json_object(const fs::path& file, int64_t most_values, const std::string& remedy);

}  // namespace gradmark
