#include "engines/cpu/kernels/swiglu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/swiglu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// After highway.h, which it needs.
#include <hwy/contrib/math/math-inl.h>

#include "engines/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradmark::kernels::HWY_NAMESPACE {

void swiglu(const SwiGlu& work, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; i += width()) {
    const auto count = static_cast<size_t>(end - i);
    const bool is_whole = end - i >= width();
    const auto read = [&](const float* from)
                          HWY_ATTR { return is_whole ? load(from + i) : hn::LoadN(Floats(), from + i, count); };
    const auto write = [&](Vector value, float* to)
                           HWY_ATTR { is_whole ? store(value, to + i) : hn::StoreN(value, Floats(), to + i, count); };
    const Vector gate = read(work.gate);
    // Beyond these bounds the sigmoid is 0 or 1 anyway.
    const Vector sigmoid =
        hn::Div(splat(1), hn::Add(splat(1), hn::Exp(Floats(), hn::Clamp(hn::Neg(gate), splat(-64), splat(64)))));
    const Vector silu = hn::Mul(gate, sigmoid);
    if (work.dy == nullptr) {
      write(hn::Mul(silu, read(work.up)), work.out);
      continue;
    }
    const Vector dy = read(work.dy);
    const Vector slope = hn::MulAdd(silu, hn::Sub(splat(1), sigmoid), sigmoid);
    write(hn::Mul(hn::Mul(dy, read(work.up)), slope), work.out);
    write(hn::Mul(dy, silu), work.up_gradient);
  }
}

}  // namespace gradmark::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradmark::kernels {

HWY_EXPORT(swiglu);

void swiglu(const SwiGlu& work, int64_t begin, int64_t end) { HWY_DYNAMIC_DISPATCH(swiglu)(work, begin, end); }

}  // namespace gradmark::kernels
#endif
