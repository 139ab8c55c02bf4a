#pragma once

#include <vector>

#include "results/result.h"

namespace gradmark {

// Puts "host-1", "path-1" and the like in place of host names, user names, paths, addresses, GPUs' UUIDs and the
// user's own commands. What was equal stays equal, within one call.
void anonymize(const std::vector<Result*>& results);

}  // namespace gradmark
