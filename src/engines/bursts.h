#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace gradmark {

// Repetitions a second, in the best of five bursts. `time` does the work that many times and returns the seconds.
inline double best_rate(double seconds, const std::function<double(int64_t repetitions)>& time) {
  constexpr int kBursts = 5;
  time(1);
  int64_t repetitions = 1;
  double took = time(repetitions);
  while (took < seconds / kBursts / 2) took = time(repetitions *= 2);
  for (int burst = 1; burst < kBursts; ++burst) took = std::min(took, time(repetitions));
  return static_cast<double>(repetitions) / took;
}

}  // namespace gradmark
