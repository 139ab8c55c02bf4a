#pragma once

#include <span>

#include "engines/cpu/kernels/target.h"

namespace gradmark::kernels {

// One key head's part of a layer's KV cache. A page has the keys of kLargestBlock tokens as [size, token], so that a
// vector holds many tokens' scores, and then their values as [token, padded size]. It must start as zeros.
struct PagedHead {
  Element element = Element::kFp32;
  int size = 0;
  void* cache = nullptr;
  // One sequence's, in order.
  std::span<const int> pages;

  int64_t padded_size() const { return round_up(size, int64_t{2} * kLargestBlock); }
  int64_t page_elements() const { return kLargestBlock * (size + padded_size()); }
};

void cache_token(const PagedHead& head, int position, const float* key, const float* value);

struct PagedQuery {
  const float* query = nullptr;
  float* out = nullptr;
  // The positions that it sees.
  Interval seen;
};

constexpr int kMostPagedQueries = 8;

// In floats.
constexpr int64_t paged_scratch_size(int64_t longest) {
  return kMostPagedQueries * round_up(longest, int64_t{2} * kLargestBlock);
}

// For up to kMostPagedQueries in order of position. Each one's answer has the same bits whatever the others are.
void attend_paged(const PagedHead& head, std::span<const PagedQuery> queries, float* scratch);

}  // namespace gradmark::kernels
