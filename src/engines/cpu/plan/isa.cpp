#include "engines/cpu/plan/isa.h"

#include <dnnl.hpp>

namespace gradmark::cpu {
namespace {

// oneDNN's codes are bit sets in which each instruction set includes those before it.
bool has(dnnl::cpu_isa isa) {
  const auto wanted = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
}

}  // namespace

int vector_bits() {
  if (has(dnnl::cpu_isa::avx512_core)) return 512;
  return has(dnnl::cpu_isa::avx2) ? 256 : 128;
}

bool has_native_bf16() { return has(dnnl::cpu_isa::avx512_core_bf16); }

bool has_vnni() { return has(dnnl::cpu_isa::avx512_core_vnni) || has(dnnl::cpu_isa::avx2_vnni); }

bool has_amx() { return has(dnnl::cpu_isa::avx512_core_amx); }

std::string isa_name() {
  if (has_amx()) return "amx";
  if (has_native_bf16()) return "avx512_bf16";
  if (has(dnnl::cpu_isa::avx512_core)) return "avx512";
  return has(dnnl::cpu_isa::avx2) ? "avx2" : "default";
}

}  // namespace gradmark::cpu
