#pragma once

#include <array>
#include <span>

#include "engines/cpu/kernels/target.h"
#include "graph/passes/decoder.h"

// The products of a language model's server, where few rows meet weights that are read from memory once.
namespace gradmark::kernels {

enum class Packing : uint8_t { kFp32, kBf16, kInt8, kInt4 };

constexpr bool is_quantized(Packing packing) { return packing == Packing::kInt8 || packing == Packing::kInt4; }

// Weights in panels of two vectors' worth of outputs. A panel is a row of blocks of kQuantizedBlock inputs. In a block,
// each output has a 32-bit lane that holds 1, 2, 4 or 8 of its weights, and a last vector holds any scales.
struct PackedMatrix {
  Packing packing = Packing::kFp32;
  int outputs = 0;
  int inputs = 0;
  uint32_t* words = nullptr;
  // For whole panels, or null.
  const float* bias = nullptr;

  static int panel_outputs() { return 2 * lanes(); }
  static constexpr int weights_in_word(Packing packing) { return 1 << static_cast<int>(packing); }
  static constexpr int vectors_in_block(Packing packing) {
    return 2 * kQuantizedBlock / weights_in_word(packing) + (is_quantized(packing) ? 1 : 0);
  }
  int64_t panels() const { return divide_up(outputs, panel_outputs()); }
  int64_t blocks() const { return divide_up(inputs, kQuantizedBlock); }
  int64_t words_in_panel() const { return blocks() * vectors_in_block(packing) * lanes(); }
};

// `values` are the rows of those outputs, of which it takes what belongs in this panel. Their words must be zeros.
void pack_panel(const PackedMatrix& matrix, std::span<const float> values, Interval outputs, int64_t panel);
// One output's weights, as an embedding reads them.
void unpack_row(const PackedMatrix& matrix, int output, float* row);

// A block of an input row in int8, for integer products.
struct InputBlock {
  std::array<int8_t, kQuantizedBlock> integers;
  float scale;
  // What the products must start from, since they take the weights as unsigned.
  int32_t offset;
};

// For weights of this packing. The row must go on with zeros to the end of its last block.
void quantize_row(const float* row, Packing packing, std::span<InputBlock> blocks);

// out = rows * weights + bias. In fp32 and bf16, a row's answer has the same bits whatever other rows there are.
struct TokenProduct {
  const PackedMatrix* matrix = nullptr;
  int64_t rows = 0;
  // They go on with zeros to the end of the last block.
  const float* floats = nullptr;
  int64_t pitch = 0;
  // If set, it is read in their place: dense rows of blocks.
  const InputBlock* integers = nullptr;
  // With room for whole panels.
  float* out = nullptr;
  int64_t out_pitch = 0;
  bool accumulates = false;
};

void multiply_panels(const TokenProduct& product, Interval panels);

}  // namespace gradmark::kernels
