#include "engines/cpu/kernels/token_product.h"

#include <hwy/cache_control.h>

#include <cmath>
#include <cstring>

// This file alone has a use for the target that brings VNNI to Intel's CPUs.
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX10_2)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engines/cpu/kernels/token_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "engines/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gradmark::kernels::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToSigned<Floats>;
using Word = hn::Vec<Words>;
using Shorts = hn::Repartition<int16_t, Floats>;
using Bytes = hn::Repartition<int8_t, Floats>;
using UnsignedBytes = hn::Repartition<uint8_t, Floats>;

constexpr bool kHasVnni = HWY_ARCH_X86 == 0 || HWY_TARGET <= HWY_AVX3_DL;
constexpr bool kHasManyRegisters = HWY_REGISTERS >= 32;
// A panel's blocks are taken this many at a time, so that they stay in the L2 cache while all rows pass.
constexpr int64_t kBlocksAtOnce = 64;
// In words.
constexpr int64_t kAhead = 1024;

// Some rows, times some blocks of one panel.
struct Tile {
  const TokenProduct* product;
  const uint32_t* words;
  int64_t row;
  int64_t column;
  Interval blocks;
};

template <int kRows>
using Sums = std::array<std::array<Vector, 2>, kRows>;

HWY_INLINE Word load_word(const uint32_t* words) {
  hwy::Prefetch(words + kAhead);
  return hn::LoadU(Words(), reinterpret_cast<const int32_t*>(words));
}

HWY_INLINE Vector half_of(Word word, int half) {
  return hn::BitCast(Floats(), half == 0 ? hn::ShiftLeft<16>(word) : hn::And(word, hn::Set(Words(), ~0xffff)));
}

template <int kRows>
HWY_INLINE Sums<kRows> start_sums(const Tile& tile) {
  const TokenProduct& p = *tile.product;
  const bool is_first = tile.blocks.begin == 0;
  Sums<kRows> sums;
#pragma GCC unroll 24
  for (int i = 0; i < 2 * kRows; ++i) {
    const int64_t column = tile.column + int64_t{i % 2} * kLanes;
    Vector sum = is_first && !p.accumulates ? zero() : load(p.out + (tile.row + i / 2) * p.out_pitch + column);
    if (is_first && p.matrix->bias != nullptr) sum = hn::Add(sum, load(p.matrix->bias + column));
    sums[i / 2][i % 2] = sum;
  }
  return sums;
}

template <int kRows>
HWY_INLINE void store_sums(const Tile& tile, const Sums<kRows>& sums) {
  const TokenProduct& p = *tile.product;
#pragma GCC unroll 24
  for (int i = 0; i < 2 * kRows; ++i)
    store(sums[i / 2][i % 2], p.out + (tile.row + i / 2) * p.out_pitch + tile.column + int64_t{i % 2} * kLanes);
}

// One of the weights in each lane, without its scale.
template <Packing kPacking>
HWY_INLINE Vector weight_in(Word word, int place) {
  if constexpr (kPacking == Packing::kFp32) {
    return hn::BitCast(Floats(), word);
  } else if constexpr (kPacking == Packing::kBf16) {
    return half_of(word, place);
  } else if constexpr (kPacking == Packing::kInt8) {
    return hn::ConvertTo(Floats(), hn::ShiftRight<24>(hn::ShiftLeftSame(word, 24 - 8 * place)));
  } else {
    const Word shifted = hn::ShiftRightSame(word, place % 4 * 8 + place / 4 * 4);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // The instruction reads only the lowest four bits.
    return hn::TableLookupLanes(hn::Iota(Floats(), -8), hn::Indices512<float>{shifted.raw});
#else
    return hn::Sub(hn::ConvertTo(Floats(), hn::And(shifted, hn::Set(Words(), 0xf))), splat(8));
#endif
  }
}

template <Packing kPacking, int kRows>
HWY_NOINLINE void float_tile(const Tile& tile) {
  constexpr int kInWord = PackedMatrix::weights_in_word(kPacking);
  constexpr int64_t kBlockWords = PackedMatrix::vectors_in_block(kPacking) * int64_t{kLanes};
  // With few rows, it is less work to scale a block's sums than its weights.
  constexpr bool kScalesSums = is_quantized(kPacking) && kRows <= (kHasManyRegisters ? 4 : 2);
  const int64_t pitch = tile.product->pitch;
  const float* x = tile.product->floats + tile.row * pitch + tile.blocks.begin * kQuantizedBlock;
  Sums<kRows> sums = start_sums<kRows>(tile);
  for (int64_t block = tile.blocks.begin; block < tile.blocks.end; ++block) {
    const uint32_t* words = tile.words + block * kBlockWords;
    const Word scales = is_quantized(kPacking) ? load_word(words + kBlockWords - kLanes) : hn::Zero(Words());
    Sums<kRows> parts = sums;
    if constexpr (kScalesSums) parts.fill({zero(), zero()});
#pragma GCC unroll 1
    for (int index = 0; index < kQuantizedBlock / kInWord; ++index, words += ptrdiff_t{2} * kLanes, x += kInWord) {
      const std::array word{load_word(words), load_word(words + kLanes)};
#pragma GCC unroll 8
      for (int place = 0; place < kInWord; ++place) {
        std::array weights{weight_in<kPacking>(word[0], place), weight_in<kPacking>(word[1], place)};
        if constexpr (is_quantized(kPacking) && !kScalesSums)
          weights = {hn::Mul(weights[0], half_of(scales, 0)), hn::Mul(weights[1], half_of(scales, 1))};
#pragma GCC unroll 12
        for (int row = 0; row < kRows; ++row) {
          const Vector value = splat(x[row * pitch + place]);
          parts[row] = {hn::MulAdd(value, weights[0], parts[row][0]), hn::MulAdd(value, weights[1], parts[row][1])};
        }
      }
    }
#pragma GCC unroll 24
    for (int i = 0; i < 2 * kRows; ++i) {
      Vector& sum = sums[i / 2][i % 2];
      sum = kScalesSums ? hn::MulAdd(parts[i / 2][i % 2], half_of(scales, i % 2), sum) : parts[i / 2][i % 2];
    }
  }
  store_sums<kRows>(tile, sums);
}

// Four weights in each lane, as add_products() takes them.
template <Packing kPacking>
HWY_INLINE Word four_weights(const uint32_t* words, int four) {
  if constexpr (kPacking == Packing::kInt4) {
    const Word word = load_word(words + int64_t{four / 2} * 2 * kLanes);
    return hn::And(four % 2 == 0 ? word : hn::ShiftRight<4>(word), hn::Set(Words(), 0x0f0f0f0f));
  } else {
    const Word word = load_word(words + int64_t{four} * 2 * kLanes);
    return kHasVnni ? hn::Xor(word, hn::BitCast(Words(), hn::Set(UnsignedBytes(), 0x80))) : word;
  }
}

// Without VNNI, pairs of products must fit in 16 bits. A whole block's do in int4, and the sum then has two halves. In
// int8 they do once the weight's sign has moved to the input.
template <Packing kPacking>
HWY_INLINE Word add_products(Word weights, Word inputs, Word sum) {
  const auto x = hn::BitCast(Bytes(), inputs);
  if constexpr (kHasVnni) {
    return hn::SumOfMulQuadAccumulate(Words(), hn::BitCast(UnsignedBytes(), weights), x, sum);
  } else if constexpr (kPacking == Packing::kInt4) {
    const auto pairs = hn::SatWidenMulPairwiseAdd(Shorts(), hn::BitCast(UnsignedBytes(), weights), x);
    return hn::BitCast(Words(), hn::Add(hn::BitCast(Shorts(), sum), pairs));
  } else {
    const auto w = hn::BitCast(Bytes(), weights);
    const auto pairs = hn::SatWidenMulPairwiseAdd(Shorts(), hn::BitCast(UnsignedBytes(), hn::Abs(w)),
                                                  hn::IfNegativeThenNegOrUndefIfZero(w, x));
    return hn::Add(sum, hn::WidenMulPairwiseAdd(Words(), pairs, hn::Set(Shorts(), 1)));
  }
}

template <Packing kPacking, int kRows>
HWY_NOINLINE void integer_tile(const Tile& tile) {
  constexpr int64_t kBlockWords = PackedMatrix::vectors_in_block(kPacking) * int64_t{kLanes};
  const int64_t pitch = tile.product->matrix->blocks();
  Sums<kRows> sums = start_sums<kRows>(tile);
  for (int64_t block = tile.blocks.begin; block < tile.blocks.end; ++block) {
    const uint32_t* words = tile.words + block * kBlockWords;
    const InputBlock* x = tile.product->integers + tile.row * pitch + block;
    std::array<std::array<Word, 2>, kRows> parts;
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) parts[row].fill(hn::Set(Words(), kHasVnni ? x[row * pitch].offset : 0));
#pragma GCC unroll 8
    for (int four = 0; four < kQuantizedBlock / 4; ++four) {
      const std::array weights{four_weights<kPacking>(words, four), four_weights<kPacking>(words + kLanes, four)};
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row) {
        int32_t bytes = 0;
        std::memcpy(&bytes, x[row * pitch].integers.data() + ptrdiff_t{4} * four, sizeof(bytes));
        const Word inputs = hn::Set(Words(), bytes);
        parts[row] = {add_products<kPacking>(weights[0], inputs, parts[row][0]),
                      add_products<kPacking>(weights[1], inputs, parts[row][1])};
      }
    }
    const Word scales = load_word(words + kBlockWords - kLanes);
#pragma GCC unroll 12
    for (int i = 0; i < 2 * kRows; ++i) {
      const InputBlock& own = x[i / 2 * pitch];
      Word part = parts[i / 2][i % 2];
      if constexpr (!kHasVnni && kPacking == Packing::kInt4) {
        part = hn::Add(hn::WidenMulPairwiseAdd(Words(), hn::BitCast(Shorts(), part), hn::Set(Shorts(), 1)),
                       hn::Set(Words(), own.offset));
      }
      Vector& sum = sums[i / 2][i % 2];
      sum = hn::MulAdd(hn::ConvertTo(Floats(), part), hn::Mul(half_of(scales, i % 2), splat(own.scale)), sum);
    }
  }
  store_sums<kRows>(tile, sums);
}

// Goes down the rows in tiles of these heights, from the highest.
template <Packing kPacking, bool kInIntegers, int... kHeights>
void all_rows(Tile tile) {
  const auto in_tiles_of = [&]<int kRows>() HWY_ATTR {
    for (; tile.row + kRows <= tile.product->rows; tile.row += kRows) {
      if constexpr (kInIntegers) {
        integer_tile<kPacking, kRows>(tile);
      } else {
        float_tile<kPacking, kRows>(tile);
      }
    }
  };
  (in_tiles_of.template operator()<kHeights>(), ...);
}

template <Packing kPacking>
void panels_of(const TokenProduct& product, Interval panels) {
  const int64_t blocks = product.matrix->blocks();
  const int64_t panel_words = product.matrix->words_in_panel();
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    for (int64_t block = 0; block < blocks; block += kBlocksAtOnce) {
      const Tile tile{&product,
                      product.matrix->words + panel * panel_words,
                      0,
                      panel * 2 * kLanes,
                      {block, std::min(blocks, block + kBlocksAtOnce)}};
      if constexpr (is_quantized(kPacking)) {
        if (product.integers != nullptr) {
          all_rows<kPacking, true, kHasManyRegisters ? 6 : 4, 4, 2, 1>(tile);
          continue;
        }
      }
      all_rows<kPacking, false, kHasManyRegisters ? 12 : 4, kHasManyRegisters ? 8 : 4, 4, 2, 1>(tile);
    }
  }
}

}  // namespace

void multiply_panels(const TokenProduct& product, Interval panels) {
  switch (product.matrix->packing) {
    case Packing::kFp32: return panels_of<Packing::kFp32>(product, panels);
    case Packing::kBf16: return panels_of<Packing::kBf16>(product, panels);
    case Packing::kInt8: return panels_of<Packing::kInt8>(product, panels);
    case Packing::kInt4: return panels_of<Packing::kInt4>(product, panels);
  }
}

void quantize_row(const float* row, Packing packing, std::span<InputBlock> blocks) {
  const hn::Rebind<int8_t, Floats> narrow;
  for (InputBlock& block : blocks) {
    Vector largest = zero();
    Vector poison = zero();
    for (int i = 0; i < kQuantizedBlock; i += kLanes) {
      largest = hn::Max(largest, hn::Abs(load(row + i)));
      poison = hn::MulAdd(load(row + i), zero(), poison);
    }
    largest = hn::Max(hn::MaxOfLanes(Floats(), largest), splat(1e-30F));
    const Vector factor = hn::Div(splat(127), largest);
    Word sum = hn::Zero(Words());
    for (int i = 0; i < kQuantizedBlock; i += kLanes) {
      const Word integers = hn::NearestInt(hn::Mul(load(row + i), factor));
      hn::StoreU(hn::DemoteTo(narrow, integers), narrow, block.integers.data() + i);
      sum = hn::Add(sum, integers);
    }
    // An input that is no number must still show in the logits.
    const bool is_finite = hn::AllFalse(Floats(), hn::IsNaN(poison));
    block.scale = is_finite ? hn::GetLane(largest) / 127 : NAN;
    block.offset = is_finite ? hn::ReduceSum(Words(), sum) * (packing == Packing::kInt4 ? -8 : -128) : 0;
    row += kQuantizedBlock;
  }
}

}  // namespace gradmark::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradmark::kernels {

HWY_EXPORT(multiply_panels);
HWY_EXPORT(quantize_row);

void multiply_panels(const TokenProduct& product, Interval panels) {
  HWY_DYNAMIC_DISPATCH(multiply_panels)(product, panels);
}

void quantize_row(const float* row, Packing packing, std::span<InputBlock> blocks) {
  HWY_DYNAMIC_DISPATCH(quantize_row)(row, packing, blocks);
}

}  // namespace gradmark::kernels
#endif
