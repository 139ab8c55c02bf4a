#pragma once

#include <optional>
#include <string>

namespace gradmark {

// Word processors turn an option's two hyphens into a dash. This turns it back, and returns a note if it did.
std::optional<std::string> mend_dashes(std::string& word);

}  // namespace gradmark
