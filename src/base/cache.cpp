#include "base/cache.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/files.h"

namespace gradmark {

// A pod often has no home, or one that is read-only.
fs::path cache_folder() {
  if (const auto chosen = environment_variable("GRADMARK_CACHE")) return *chosen;
  const auto home = environment_variable("HOME");
  if (const auto base = environment_variable("XDG_CACHE_HOME"); base || home) {
    const fs::path folder = fs::path(base.value_or(home.value_or("") + "/.cache")) / "gradmark";
    std::error_code ignored;
    fs::create_directories(folder, ignored);
    if (::access(folder.c_str(), W_OK) == 0) return folder;
  }
  return temporary_folder() / fmt::format("gradmark-{}", ::geteuid());
}

}  // namespace gradmark
