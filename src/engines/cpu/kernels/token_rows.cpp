#include "engines/cpu/kernels/token_rows.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/token_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// After highway.h, which it needs.
#include <hwy/contrib/math/math-inl.h>

#include "engines/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradmark::kernels::HWY_NAMESPACE {
namespace {

// Calls `use(index, count)` for each vector. The count is a constant in all but the last.
template <class Use>
HWY_INLINE void for_vectors(size_t size, const Use& use) {
  size_t i = 0;
  for (; i + kLanes <= size; i += kLanes) use(i, size_t{kLanes});
  if (i < size) use(i, size - i);
}

HWY_INLINE Vector load_some(const float* from, size_t count) {
  return count == kLanes ? load(from) : hn::LoadN(Floats(), from, count);
}

HWY_INLINE void store_some(Vector value, float* to, size_t count) {
  count == kLanes ? store(value, to) : hn::StoreN(value, Floats(), to, count);
}

}  // namespace

void normalize_row(std::span<const float> x, const op::LayerNorm& norm, const float* gain, const float* bias,
                   float* out) {
  const auto mean_of = [&](const auto& term) HWY_ATTR {
    Vector sum = zero();
    for_vectors(x.size(), [&](size_t i, size_t count) HWY_ATTR {
      sum = hn::Add(sum, hn::IfThenElseZero(hn::FirstN(Floats(), count), term(load_some(&x[i], count))));
    });
    return hn::ReduceSum(Floats(), sum) / static_cast<float>(x.size());
  };
  const Vector mean = norm.rms ? zero() : splat(mean_of([](Vector value) HWY_ATTR { return value; }));
  const float variance =
      mean_of([&](Vector value) HWY_ATTR { return hn::Mul(hn::Sub(value, mean), hn::Sub(value, mean)); });
  const Vector scale = splat(1 / std::sqrt(variance + norm.epsilon));
  for_vectors(x.size(), [&](size_t i, size_t count) HWY_ATTR {
    store_some(hn::MulAdd(hn::Mul(hn::Sub(load_some(&x[i], count), mean), scale), load_some(gain + i, count),
                          bias != nullptr ? load_some(bias + i, count) : zero()),
               out + i, count);
  });
}

void rotate_heads(std::span<float> heads, std::span<const float> angles) {
  const size_t half = angles.size() / 2;
  for (size_t start = 0; start < heads.size(); start += angles.size()) {
    float* head = &heads[start];
    for_vectors(half, [&](size_t i, size_t count) HWY_ATTR {
      const Vector first = load_some(head + i, count);
      const Vector second = load_some(head + half + i, count);
      const Vector cosine = load_some(&angles[i], count);
      const Vector sine = load_some(&angles[half + i], count);
      store_some(hn::NegMulAdd(second, sine, hn::Mul(first, cosine)), head + i, count);
      store_some(hn::MulAdd(first, sine, hn::Mul(second, cosine)), head + half + i, count);
    });
  }
}

void gelu_row(std::span<const float> x, bool by_tanh, float* out) {
  if (!by_tanh) {
    for (size_t i = 0; i < x.size(); ++i) out[i] = 0.5F * x[i] * (1 + std::erf(0.7071067812F * x[i]));
    return;
  }
  for_vectors(x.size(), [&](size_t i, size_t count) HWY_ATTR {
    // (1 + tanh(a)) / 2 is the logistic function of 2a.
    const Vector u = load_some(&x[i], count);
    const Vector exponent = hn::Mul(u, hn::MulAdd(hn::Mul(u, u), splat(-0.0713548163F), splat(-1.5957691216F)));
    store_some(hn::Div(u, hn::Add(splat(1), hn::Exp(Floats(), hn::Clamp(exponent, splat(-64), splat(64))))), out + i,
               count);
  });
}

std::optional<int> argmax(std::span<const float> x) {
  Vector most = splat(-INFINITY);
  auto is_finite = hn::FirstN(Floats(), kLanes);
  for_vectors(x.size(), [&](size_t i, size_t count) HWY_ATTR {
    const Vector values = count == kLanes ? load(&x[i]) : hn::LoadNOr(splat(x[i]), Floats(), &x[i], count);
    most = hn::Max(most, values);
    is_finite = hn::And(is_finite, hn::IsFinite(values));
  });
  if (!hn::AllTrue(Floats(), is_finite)) return std::nullopt;
  most = hn::MaxOfLanes(Floats(), most);
  size_t i = 0;
  while (i + kLanes <= x.size() && hn::AllFalse(Floats(), hn::Eq(load(&x[i]), most))) i += kLanes;
  while (x[i] != hn::GetLane(most)) ++i;
  return static_cast<int>(i);
}

}  // namespace gradmark::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradmark::kernels {

HWY_EXPORT(normalize_row);
HWY_EXPORT(rotate_heads);
HWY_EXPORT(gelu_row);
HWY_EXPORT(argmax);

void normalize_row(std::span<const float> x, const op::LayerNorm& norm, const float* gain, const float* bias,
                   float* out) {
  HWY_DYNAMIC_DISPATCH(normalize_row)(x, norm, gain, bias, out);
}

void rotate_heads(std::span<float> heads, std::span<const float> angles) {
  HWY_DYNAMIC_DISPATCH(rotate_heads)(heads, angles);
}

void gelu_row(std::span<const float> x, bool by_tanh, float* out) { HWY_DYNAMIC_DISPATCH(gelu_row)(x, by_tanh, out); }

std::optional<int> argmax(std::span<const float> x) { return HWY_DYNAMIC_DISPATCH(argmax)(x); }

}  // namespace gradmark::kernels
#endif
