#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "results/result.h"

namespace gradmark {

// Counts how often the true class is the first, or among the first five.
class Score {
 public:
  // `logits` has a row for each label. Only the first `count` rows are real samples.
  void add(std::span<const float> logits, std::span<const int64_t> labels, int count) {
    const size_t classes = logits.size() / labels.size();
    for (int row = 0; row < count; ++row) {
      const auto scores = logits.subspan(row * classes, classes);
      // Ties count against it: equal logits are no answer.
      const auto place = std::ranges::count_if(scores, [&](float score) { return score >= scores[labels[row]]; });
      top1_ += place == 1 ? 1 : 0;
      top5_ += place >= 1 && place <= 5 ? 1 : 0;
    }
    samples_ += count;
  }

  Accuracy accuracy() const { return samples_ > 0 ? Accuracy{top1_ / samples_, top5_ / samples_} : Accuracy{}; }

 private:
  double samples_ = 0;
  double top1_ = 0;
  double top5_ = 0;
};

}  // namespace gradmark
