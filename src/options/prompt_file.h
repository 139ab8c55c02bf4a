#pragma once

#include <string>
#include <vector>

#include "base/io/files.h"

namespace gradmark {

// From JSON Lines or a JSON array. Each entry has a `prompt`, or is a conversation of ShareGPT's, whose first human
// turn is taken. Throws InputError.
std::vector<std::string> read_prompts(const fs::path& file);

}  // namespace gradmark
