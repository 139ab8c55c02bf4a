#pragma once

#include <algorithm>
#include <optional>

namespace gradmark {

// Finds the most ranks that pass a test, by doubling and then by bisection.
class RankSearch {
 public:
  explicit RankSearch(int most) : most_(most) {}

  // Nothing once it is over.
  std::optional<int> next() const {
    if (passed_ == most_ || failed_ == passed_ + 1) return std::nullopt;
    return failed_ ? (passed_ + *failed_) / 2 : std::clamp(2 * passed_, 1, most_);
  }

  void record(int ranks, bool passes) {
    if (passes) {
      passed_ = ranks;
    } else {
      failed_ = ranks;
    }
  }

  // 0 if not even one passes.
  int most_that_pass() const { return passed_; }
  bool has_failed() const { return failed_.has_value(); }

 private:
  int most_;
  int passed_ = 0;
  std::optional<int> failed_;
};

}  // namespace gradmark
