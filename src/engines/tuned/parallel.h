#pragma once

#include <algorithm>
#include <cstdint>

// Our kernels share oneDNN's OpenMP threads.
namespace gradmark::tuned {

template <class Work>
void parallel_for(int64_t count, const Work& work) {
#pragma omp parallel for schedule(static) if (count > 1)
  for (int64_t item = 0; item < count; ++item) work(item);
}

// Calls work(begin, end) on pieces of a flat array. Each piece starts at a multiple of any vector's width.
template <class Work>
void parallel_ranges(int64_t count, const Work& work) {
  constexpr int64_t kPiece = 8192;
  parallel_for((count + kPiece - 1) / kPiece,
               [&](int64_t piece) { work(piece * kPiece, std::min(count, (piece + 1) * kPiece)); });
}

}  // namespace gradmark::tuned
