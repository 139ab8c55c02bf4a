#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gradmark {

constexpr int kMostNodes = 65536;

// Slurm's "gpu[008-010,15],login1". Throws InputError.
std::vector<std::string> expand_host_list(std::string_view list);

}  // namespace gradmark
