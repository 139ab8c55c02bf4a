#pragma once

#include <string>
#include <vector>

#include "results/result.h"

// A folder can hold several runs of one suite, and a verdict is about one of them.
namespace gradmark {

struct RunOfResults {
  // When its first case began.
  std::string started;
  // Indices of its results, in ascending order. Those that a resumed suite has measured again are left out.
  std::vector<size_t> members;
};

// Oldest first. Results that name no run are divided by time: another run begins where a host repeats a case.
std::vector<RunOfResults> runs_among(const std::vector<Result>& results);

// Equal for the repeats of one case of a suite, however long they ran.
std::string suite_case_of(const Result& result);

// The `name:` of its case in a suite file, if that has one.
std::optional<std::string> name_in_suite(const Result& result);

// Whether running it again would tell nothing new.
bool is_final_answer(const Result& result);

}  // namespace gradmark
