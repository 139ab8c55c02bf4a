#pragma once

#include <string>
#include <vector>

#include "results/result.h"

// Sentences about checkpoints and sizing. Each is empty where there is nothing to say.
namespace gradmark {

std::string checkpoint_text(const Result& result);
std::string read_back_text(const Result& result);

struct Sizing {
  // The last trial of a search, which has its answer.
  const Result* last = nullptr;
  std::string text;
};

// One for each search by --ranks max.
std::vector<Sizing> sizings_in(const std::vector<const Result*>& results);

}  // namespace gradmark
