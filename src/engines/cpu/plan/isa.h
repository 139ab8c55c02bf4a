#pragma once

#include <string>

// What oneDNN may use in this process: the CPU's best, capped by ONEDNN_MAX_CPU_ISA. Our own kernels follow it.
namespace gradmark::cpu {

int vector_bits();
bool has_native_bf16();
bool has_vnni();
bool has_amx();
std::string isa_name();

}  // namespace gradmark::cpu
