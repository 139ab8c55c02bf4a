#include "engines/cuda/plan/kernel_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text/text.h"

namespace gradmark {

std::map<std::string_view, std::string_view> embedded_cuda_kernels();

namespace cuda {
namespace {

constexpr const char* kLiteral = R"(
template <int kWords>
struct Literal {
  unsigned words[kWords];
  template <class Value>
  __device__ __forceinline__ operator Value() const { return __builtin_bit_cast(Value, *this); }
};
)";

std::string without_includes(const std::string& file) {
  static const auto files = embedded_cuda_kernels();
  std::vector<std::string> lines = split(files.at(file), '\n');
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("#include") || line == "#pragma once"; });
  return join(lines, "\n") + "\n";
}

}  // namespace

KernelSource source_of(const KernelSpec& spec) {
  static const std::string headers = without_includes("constants.h") + without_includes("tensor.cuh") +
                                     without_includes("common.cuh") + without_includes("rows.cuh") + kLiteral;
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  arguments.reserve(spec.constants.size() + spec.operands.size());
  for (const std::vector<uint32_t>& words : spec.constants)
    arguments.push_back(fmt::format("Literal<{}>{{{{{}U}}}}", words.size(), fmt::join(words, "U, ")));
  for (const KernelSpec::Operand& operand : spec.operands) {
    arguments.push_back(fmt::format("Tensor{{p{}, {}, Type({}), {}, {:a}F}}", parameters.size(), operand.present,
                                    static_cast<int>(operand.type), operand.pitch, operand.scale));
    parameters.push_back(fmt::format("void* p{}", parameters.size()));
  }
  return {spec,
          fmt::format(R"({0}{1}
extern "C" __global__ void __launch_bounds__({2}, {3}) {4}({5}) {{
  using gradmark::cuda::kernels::Tensor, gradmark::cuda::kernels::Type;
  gradmark::cuda::kernels::{4}<{6}>({7});
}}
)",
                      headers, without_includes(spec.name + ".cu"), spec.threads, kernels::kBlocksPerMultiprocessor,
                      spec.name, join(parameters, ", "), spec.width, join(arguments, ", "))};
}

}  // namespace cuda
}  // namespace gradmark
