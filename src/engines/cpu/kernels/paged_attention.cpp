#include "engines/cpu/kernels/paged_attention.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/paged_attention.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// After highway.h, which it needs.
#include <hwy/contrib/math/math-inl.h>

#include "engines/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradmark::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kPair = int64_t{2} * kLanes;

template <class Stored>
Stored* page_at(const PagedHead& head, int64_t position) {
  return static_cast<Stored*>(head.cache) + head.pages[position / kLargestBlock] * head.page_elements();
}

template <class Stored>
void cache_as(const PagedHead& head, int position, const float* key, const float* value) {
  auto* page = page_at<Stored>(head, position);
  const int64_t slot = position % kLargestBlock;
  for (int64_t i = 0; i < head.size; ++i) page[i * kLargestBlock + slot] = hwy::ConvertScalarTo<Stored>(key[i]);
  Stored* values = page + int64_t{head.size} * kLargestBlock + slot * head.padded_size();
  for (int64_t i = 0; i < head.size; i += kLanes) store(hn::LoadN(Floats(), value + i, head.size - i), values + i);
}

// The scores of `all` positions, which start at a multiple of kPair.
template <class Stored, int kQueries>
void score(const PagedHead& head, const PagedQuery* queries, Interval all, int64_t pitch, float* scores) {
  for (int64_t position = all.begin; position < all.end; position += kPair) {
    // The second vector may lie past the sequence's last page, and is then not used.
    const int64_t second = position + kLanes < all.end ? position + kLanes : position;
    const std::array<const Stored*, 2> keys{page_at<Stored>(head, position) + position % kLargestBlock,
                                            page_at<Stored>(head, second) + second % kLargestBlock};
    std::array<std::array<Vector, 2>, kQueries> sums;
    sums.fill({zero(), zero()});
    for (int64_t i = 0; i < head.size; ++i) {
      const std::array key{load(keys[0] + i * kLargestBlock), load(keys[1] + i * kLargestBlock)};
#pragma GCC unroll 8
      for (int q = 0; q < kQueries; ++q) {
        const Vector part = splat(queries[q].query[i]);
        sums[q] = {hn::MulAdd(part, key[0], sums[q][0]), hn::MulAdd(part, key[1], sums[q][1])};
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < 2 * kQueries; ++i)
      store(sums[i / 2][i % 2], scores + i / 2 * pitch + position - all.begin + int64_t{i % 2} * kLanes);
  }
}

// Turns a query's scores into weights, of 0 where it does not see. Returns their sum.
float weigh(float* scores, int64_t count, Interval seen, float scale) {
  std::fill(scores, scores + seen.begin, -INFINITY);
  std::fill(scores + seen.end, scores + count, -INFINITY);
  Vector most = splat(-INFINITY);
  for (int64_t i = 0; i < count; i += kLanes) most = hn::Max(most, load(scores + i));
  most = hn::MaxOfLanes(Floats(), most);
  Vector sum = zero();
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector exponent = hn::Mul(hn::Sub(load(scores + i), most), splat(scale));
    const Vector weight =
        hn::IfThenZeroElse(hn::Lt(exponent, splat(-60)), hn::Exp(Floats(), hn::Max(exponent, splat(-60))));
    // The last term keeps a score that is no number from vanishing.
    sum = hn::Add(hn::Add(sum, weight), hn::IfThenElseZero(hn::IsNaN(exponent), exponent));
    store(weight, scores + i);
  }
  return hn::ReduceSum(Floats(), sum);
}

template <class Stored, int kQueries>
void attend(const PagedHead& head, const PagedQuery* queries, float* scores) {
  const Interval all{queries[0].seen.begin / kPair * kPair, queries[kQueries - 1].seen.end};
  const int64_t pitch = round_up(all.size(), kPair);
  score<Stored, kQueries>(head, queries, all, pitch, scores);
  std::array<float, kQueries> totals{};
  for (int q = 0; q < kQueries; ++q) {
    totals[q] = weigh(scores + q * pitch, pitch, {queries[q].seen.begin - all.begin, queries[q].seen.end - all.begin},
                      1 / std::sqrt(static_cast<float>(head.size)));
  }
  const int64_t padded = head.padded_size();
  for (int64_t first = 0; first < head.size; first += kPair) {
    std::array<std::array<Vector, 2>, kQueries> sums;
    sums.fill({zero(), zero()});
    for (int64_t position = queries[0].seen.begin; position < all.end;) {
      const Stored* values = page_at<Stored>(head, position) + int64_t{head.size} * kLargestBlock +
                             position % kLargestBlock * padded + first;
      for (const int64_t end = std::min(all.end, round_up(position + 1, kLargestBlock)); position < end;
           ++position, values += padded) {
        const std::array value{load(values), load(values + kLanes)};
#pragma GCC unroll 8
        for (int q = 0; q < kQueries; ++q) {
          const Vector weight = splat(scores[q * pitch + position - all.begin]);
          sums[q] = {hn::MulAdd(weight, value[0], sums[q][0]), hn::MulAdd(weight, value[1], sums[q][1])};
        }
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < 2 * kQueries; ++i) {
      const int64_t at = first + int64_t{i % 2} * kLanes;
      if (at < head.size)
        hn::StoreN(hn::Mul(sums[i / 2][i % 2], splat(1 / totals[i / 2])), Floats(), queries[i / 2].out + at,
                   head.size - at);
    }
  }
}

template <class Stored>
void attend_all(const PagedHead& head, std::span<const PagedQuery> queries, float* scratch) {
  if constexpr (HWY_REGISTERS >= 32) {
    if (queries.size() == kMostPagedQueries) return attend<Stored, kMostPagedQueries>(head, queries.data(), scratch);
  }
  constexpr std::array kBySize{attend<Stored, 1>, attend<Stored, 2>, attend<Stored, 3>, attend<Stored, 4>};
  for (size_t first = 0; first < queries.size(); first += kBySize.size())
    kBySize.at(std::min(kBySize.size(), queries.size() - first) - 1)(head, &queries[first], scratch);
}

}  // namespace

void cache_token(const PagedHead& head, int position, const float* key, const float* value) {
  (head.element == Element::kFp32 ? cache_as<float> : cache_as<hwy::bfloat16_t>)(head, position, key, value);
}

void attend_paged(const PagedHead& head, std::span<const PagedQuery> queries, float* scratch) {
  (head.element == Element::kFp32 ? attend_all<float> : attend_all<hwy::bfloat16_t>)(head, queries, scratch);
}

}  // namespace gradmark::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradmark::kernels {

HWY_EXPORT(cache_token);
HWY_EXPORT(attend_paged);

void cache_token(const PagedHead& head, int position, const float* key, const float* value) {
  HWY_DYNAMIC_DISPATCH(cache_token)(head, position, key, value);
}

void attend_paged(const PagedHead& head, std::span<const PagedQuery> queries, float* scratch) {
  HWY_DYNAMIC_DISPATCH(attend_paged)(head, queries, scratch);
}

}  // namespace gradmark::kernels
#endif
