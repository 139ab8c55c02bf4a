#include "gpu/host/kernels.h"

#include <fmt/format.h>

#include <cstring>
#include <map>
#include <tuple>

#include "base/error.h"
#include "gpu/host/cuda.cuh"

// They need the above.
#include "engines/cuda/kernels/argmax.cu"
#include "engines/cuda/kernels/average_pool.cu"
#include "engines/cuda/kernels/batch_norm_backward.cu"
#include "engines/cuda/kernels/batch_norm_backward_finalize.cu"
#include "engines/cuda/kernels/batch_norm_finalize.cu"
#include "engines/cuda/kernels/batch_norm_statistics.cu"
#include "engines/cuda/kernels/cache_tokens.cu"
#include "engines/cuda/kernels/column_sums.cu"
#include "engines/cuda/kernels/cross_entropy.cu"
#include "engines/cuda/kernels/dequantize.cu"
#include "engines/cuda/kernels/dot.cu"
#include "engines/cuda/kernels/dropout.cu"
#include "engines/cuda/kernels/embedding.cu"
#include "engines/cuda/kernels/embedding_backward.cu"
#include "engines/cuda/kernels/find_overflow.cu"
#include "engines/cuda/kernels/finish_step.cu"
#include "engines/cuda/kernels/gelu.cu"
#include "engines/cuda/kernels/largest_magnitude.cu"
#include "engines/cuda/kernels/layer_norm.cu"
#include "engines/cuda/kernels/layer_norm_backward.cu"
#include "engines/cuda/kernels/matrix_vector.cu"
#include "engines/cuda/kernels/max_pool.cu"
#include "engines/cuda/kernels/max_pool_backward.cu"
#include "engines/cuda/kernels/merge_attention.cu"
#include "engines/cuda/kernels/normalize.cu"
#include "engines/cuda/kernels/paged_attention.cu"
#include "engines/cuda/kernels/read_clock.cu"
#include "engines/cuda/kernels/relu_backward.cu"
#include "engines/cuda/kernels/resize.cu"
#include "engines/cuda/kernels/rotary.cu"
#include "engines/cuda/kernels/scale_per_sample.cu"
#include "engines/cuda/kernels/scale_shift_relu.cu"
#include "engines/cuda/kernels/sigmoid.cu"
#include "engines/cuda/kernels/sum.cu"
#include "engines/cuda/kernels/sum_per_sample.cu"
#include "engines/cuda/kernels/swiglu.cu"
#include "engines/cuda/kernels/to_fp8.cu"
#include "engines/cuda/kernels/transpose.cu"
#include "engines/cuda/kernels/update.cu"

namespace gradmark::host {
namespace {

using cuda::kernels::Tensor;
using cuda::kernels::Type;

constexpr bool is_same(Type kernels, DType ours) { return static_cast<int>(kernels) == static_cast<int>(ours); }
static_assert(is_same(Type::kFp32, DType::kFp32) && is_same(Type::kBf16, DType::kBf16) &&
              is_same(Type::kFp16, DType::kFp16) && is_same(Type::kInt8, DType::kInt8) &&
              is_same(Type::kUint8, DType::kUint8));

// Gives a kernel's arguments, one after another.
class Arguments {
 public:
  Arguments(const KernelSpec& spec, std::span<void*> addresses) : spec_(&spec), addresses_(addresses) {}

  template <class Value>
  Value next() {
    if constexpr (std::is_same_v<Value, Tensor>) {
      const KernelSpec::Operand& operand = spec_->operands.at(operands_);
      return {addresses_[operands_++], operand.present, static_cast<Type>(operand.type), operand.pitch, operand.scale};
    } else {
      const std::vector<uint32_t>& words = spec_->constants.at(constants_++);
      if (operands_ > 0 || std::span(words).size_bytes() != sizeof(Value)) refuse();
      Value value;
      std::memcpy(static_cast<void*>(&value), words.data(), sizeof(Value));
      return value;
    }
  }

  void finish() const {
    if (constants_ != spec_->constants.size() || operands_ != spec_->operands.size()) refuse();
  }

 private:
  [[noreturn]] void refuse() const { throw Error("the arguments do not fit the kernel " + spec_->name); }

  const KernelSpec* spec_;
  std::span<void*> addresses_;
  size_t constants_ = 0;
  size_t operands_ = 0;
};

using Binder = std::function<std::function<void()>(Arguments)>;

template <class... Parameters>
Binder binder(void (*kernel)(Parameters...)) {
  return [kernel](Arguments arguments) {
    // Braces keep the order.
    const std::tuple<Parameters...> values{arguments.next<Parameters>()...};
    arguments.finish();
    return [kernel, values] { std::apply(kernel, values); };
  };
}

// NOLINTBEGIN(bugprone-macro-parentheses): these are templates' names.
#define AT_WIDTH(name, width) {{#name, width}, binder(cuda::kernels::name<width>)}
#define AT_ANY_WIDTH(name) AT_WIDTH(name, 1), AT_WIDTH(name, 4), AT_WIDTH(name, 8)
// NOLINTEND(bugprone-macro-parentheses)

const std::map<std::pair<std::string, int>, Binder> binders{
    AT_ANY_WIDTH(argmax),
    AT_ANY_WIDTH(average_pool),
    AT_ANY_WIDTH(batch_norm_backward),
    AT_WIDTH(batch_norm_backward_finalize, 1),
    AT_WIDTH(batch_norm_finalize, 1),
    AT_ANY_WIDTH(batch_norm_statistics),
    AT_ANY_WIDTH(cache_tokens),
    AT_WIDTH(column_sums, 1),
    AT_ANY_WIDTH(cross_entropy),
    AT_WIDTH(dequantize, 8),
    AT_ANY_WIDTH(dot),
    AT_ANY_WIDTH(dropout),
    AT_ANY_WIDTH(embedding),
    AT_WIDTH(embedding_backward, 1),
    AT_WIDTH(find_overflow, 4),
    AT_WIDTH(finish_step, 1),
    AT_ANY_WIDTH(gelu),
    AT_WIDTH(largest_magnitude, 8),
    AT_ANY_WIDTH(layer_norm),
    AT_ANY_WIDTH(layer_norm_backward),
    AT_WIDTH(matrix_vector, 4),
    AT_WIDTH(matrix_vector, 8),
    AT_WIDTH(matrix_vector, 16),
    AT_WIDTH(matrix_vector, 32),
    AT_ANY_WIDTH(max_pool),
    AT_ANY_WIDTH(max_pool_backward),
    AT_ANY_WIDTH(merge_attention),
    AT_ANY_WIDTH(normalize),
    AT_WIDTH(paged_attention, 4),
    AT_WIDTH(paged_attention, 8),
    AT_WIDTH(read_clock, 1),
    AT_ANY_WIDTH(relu_backward),
    AT_WIDTH(resize, 1),
    AT_ANY_WIDTH(rotary),
    AT_ANY_WIDTH(scale_per_sample),
    AT_ANY_WIDTH(scale_shift_relu),
    AT_ANY_WIDTH(sigmoid),
    AT_ANY_WIDTH(sum),
    AT_ANY_WIDTH(sum_per_sample),
    AT_ANY_WIDTH(swiglu),
    AT_WIDTH(to_fp8, 8),
    AT_WIDTH(transpose, 1),
    AT_WIDTH(update, 4),
};

}  // namespace

void run_kernel(const KernelSpec& spec, int blocks, std::span<void*> addresses, const Faults& faults, double clock) {
  if (spec.threads > cuda::kernels::kMostThreads || blocks < 1)
    throw Error(fmt::format("{} cannot be launched with {} blocks of {} threads", spec.name, blocks, spec.threads));
  const std::function<void()> kernel = binders.at({spec.name, spec.width})({spec, addresses});
  cuda::kernels::host_clock = clock;
  run_blocks(blocks, spec.threads, faults, kernel);
}

}  // namespace gradmark::host
