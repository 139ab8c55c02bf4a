// Compiled once for each Highway target, hence the toggling guard.
#if defined(GRADMARK_KERNELS_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRADMARK_KERNELS_VECTOR_INL_H
#undef GRADMARK_KERNELS_VECTOR_INL_H
#else
#define GRADMARK_KERNELS_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include "engines/tuned/kernels/target.h"

HWY_BEFORE_NAMESPACE();
namespace gradmark::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kLargestBlock>;
using Halves = hn::Rebind<hwy::bfloat16_t, Floats>;
using Vector = hn::Vec<Floats>;

HWY_INLINE int64_t width() { return static_cast<int64_t>(hn::Lanes(Floats())); }
HWY_INLINE Vector zero() { return hn::Zero(Floats()); }
HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }

HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE Vector load(const hwy::bfloat16_t* from) { return hn::PromoteTo(Floats(), hn::LoadU(Halves(), from)); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, Floats(), to); }
HWY_INLINE void store(Vector value, hwy::bfloat16_t* to) { hn::StoreU(hn::DemoteTo(Halves(), value), Halves(), to); }

// Not Max(value, 0), which would turn a NaN into 0 and hide a diverged run.
HWY_INLINE Vector relu(Vector value) { return hn::IfThenZeroElse(hn::Lt(value, zero()), value); }
HWY_INLINE Vector where_positive(Vector gate, Vector value) { return hn::IfThenZeroElse(hn::Le(gate, zero()), value); }

}  // namespace gradmark::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
