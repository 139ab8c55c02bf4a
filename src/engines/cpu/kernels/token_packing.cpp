#include <bit>

#include "engines/cpu/kernels/token_product.h"
#include "weights/served_weights.h"

namespace gradmark::kernels {
namespace {

// In int4, the low halves of a word's bytes hold its first four weights, and the high halves the rest.
int shift_of(Packing packing, int place) {
  if (packing == Packing::kInt4) return place % 4 * 8 + place / 4 * 4;
  return place * 32 / PackedMatrix::weights_in_word(packing);
}

// To the nearest, and to the even one of two.
uint32_t bf16_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return value != value ? 0x7fffU : (bits + 0x7fffU + (bits >> 16 & 1U)) >> 16;
}

// Where one output's part of a block lies.
struct Lane {
  Lane(const PackedMatrix& matrix, int output)
      : width(lanes()),
        block_words(PackedMatrix::vectors_in_block(matrix.packing) * width),
        first(matrix.words + output / (2 * width) * matrix.words_in_panel()),
        column(output % (2 * width)) {}

  uint32_t& word(int64_t block, int64_t index) const { return first[block * block_words + index * 2 * width + column]; }
  uint32_t& scales(int64_t block) const { return first[(block + 1) * block_words - width + column % width]; }
  int scale_shift() const { return column < width ? 0 : 16; }

  int64_t width;
  int64_t block_words;
  uint32_t* first;
  int64_t column;
};

template <Packing kPacking>
void pack_row(const Lane& lane, std::span<const float> row) {
  constexpr int kInWord = PackedMatrix::weights_in_word(kPacking);
  for (int64_t block = 0; block * kQuantizedBlock < std::ssize(row); ++block) {
    const std::span values = row.subspan(block * kQuantizedBlock);
    std::array<uint32_t, kQuantizedBlock> bits{};
    if constexpr (is_quantized(kPacking)) {
      const QuantizedBlock own = quantize_block(values, kPacking == Packing::kInt8 ? Quantize::kInt8 : Quantize::kInt4);
      for (int i = 0; i < kQuantizedBlock; ++i)
        bits[i] = static_cast<uint8_t>(own.integers[i] + (kPacking == Packing::kInt4 ? 8 : 0));
      lane.scales(block) |= uint32_t{own.scale_bits()} << lane.scale_shift();
    } else {
      for (size_t i = 0; i < std::min(bits.size(), values.size()); ++i)
        bits[i] = kPacking == Packing::kFp32 ? std::bit_cast<uint32_t>(values[i]) : bf16_bits(values[i]);
    }
    for (int index = 0; index < kQuantizedBlock / kInWord; ++index) {
      uint32_t word = 0;
      for (int place = 0; place < kInWord; ++place) word |= bits[index * kInWord + place] << shift_of(kPacking, place);
      lane.word(block, index) = word;
    }
  }
}

}  // namespace

void pack_panel(const PackedMatrix& matrix, std::span<const float> values, Interval outputs, int64_t panel) {
  constexpr std::array kPackers{pack_row<Packing::kFp32>, pack_row<Packing::kBf16>, pack_row<Packing::kInt8>,
                                pack_row<Packing::kInt4>};
  const int64_t end = std::min(outputs.end, (panel + 1) * PackedMatrix::panel_outputs());
  for (int64_t output = std::max(outputs.begin, panel * PackedMatrix::panel_outputs()); output < end; ++output) {
    kPackers.at(static_cast<int>(matrix.packing))(
        {matrix, static_cast<int>(output)}, values.subspan((output - outputs.begin) * matrix.inputs, matrix.inputs));
  }
}

void unpack_row(const PackedMatrix& matrix, int output, float* row) {
  const Lane lane(matrix, output);
  const int log_in_word = static_cast<int>(matrix.packing);
  for (int i = 0; i < matrix.inputs; ++i) {
    const int block = i / kQuantizedBlock;
    const uint32_t bits =
        lane.word(block, i % kQuantizedBlock >> log_in_word) >> shift_of(matrix.packing, i & ((1 << log_in_word) - 1));
    if (is_quantized(matrix.packing)) {
      const int integer = matrix.packing == Packing::kInt8 ? static_cast<int>((bits & 0xff) ^ 0x80) - 0x80
                                                           : static_cast<int>(bits & 0xf) - 8;
      row[i] = static_cast<float>(integer) * std::bit_cast<float>(lane.scales(block) >> lane.scale_shift() << 16);
    } else {
      row[i] = std::bit_cast<float>(matrix.packing == Packing::kBf16 ? bits << 16 : bits);
    }
  }
}

}  // namespace gradmark::kernels
