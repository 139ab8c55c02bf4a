#pragma once

#include <cstdint>
#include <string>

// The kernels in this folder are single-threaded, written once on Highway, and chosen for the CPU at run time.
namespace gradmark::kernels {

// How activations are stored. Arithmetic on them is always in fp32.
enum class Element : uint8_t { kFp32, kBf16 };

// The most channels that a layout keeps together.
constexpr int kLargestBlock = 16;

// Keeps the kernels to vectors of at most this many bits.
void limit_vector_width(int bits);

// Floats in one vector of the chosen target, at most kLargestBlock. It divides every channel block.
int lanes();

}  // namespace gradmark::kernels
