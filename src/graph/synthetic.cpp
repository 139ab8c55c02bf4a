#include "graph/synthetic.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace gradmark {
namespace {

using Fill = op::Input::Fill;

// How far the window can move.
constexpr int64_t kSlack = 1 << 16;
// COCO has about 7 objects in an image, and SSD matches about 10 of its 8,732 anchors to each.
constexpr double kShareNotZero = 0.008;

bool moves(const op::Input& input) { return input.type == DType::kInt64 && input.fill != Fill::kSentences; }

template <class T>
void draw_all(const op::Input& input, Random& random, std::vector<std::byte>& bytes) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(T)) {
    auto value = static_cast<T>(random.uniform(input.low, input.high));
    if (input.fill == Fill::kMostlyZero && random.uniform() > kShareNotZero) value = 0;
    std::memcpy(&bytes[at], &value, sizeof(T));
  }
}

void draw(const op::Input& input, Random& random, std::vector<std::byte>& bytes) {
  switch (input.type) {
    case DType::kUint8:
    case DType::kInt8:
    case DType::kFp8:
    case DType::kE5m2:
    case DType::kBool: return draw_all<uint8_t>(input, random, bytes);
    case DType::kInt32: return draw_all<int32_t>(input, random, bytes);
    case DType::kInt64: return draw_all<int64_t>(input, random, bytes);
    case DType::kTf32:
    case DType::kFp32: return draw_all<float>(input, random, bytes);
    case DType::kFp64: return draw_all<double>(input, random, bytes);
    // The bit patterns from 1/16 up to 1.
    case DType::kFp16: return draw_all<uint16_t>({input.type, 0x2c00, 0x3c00}, random, bytes);
    case DType::kBf16: return draw_all<uint16_t>({input.type, 0x3d80, 0x3f80}, random, bytes);
  }
}

}  // namespace

SyntheticInputs::SyntheticInputs(const Graph& graph, Random random)
    : random_(random), units_(std::llround(graph.units)) {
  for (const int id : graph.inputs) {
    const Node& node = graph.nodes[id];
    const auto& input = std::get<op::Input>(node.operation);
    const int64_t count = element_count(node.shape) + (moves(input) ? kSlack : 0);
    arrays_.push_back({input, node.shape, std::vector<std::byte>(count * size_of(input.type))});
    draw(input, random_, arrays_.back().bytes);
  }
}

std::vector<std::span<const std::byte>> SyntheticInputs::next() {
  std::vector<std::span<const std::byte>> spans;
  int64_t words = 0;
  for (Array& array : arrays_) {
    if (array.input.fill == Fill::kSentences) words += write_sentences(array);
    const int each = size_of(array.input.type);
    const int64_t first = moves(array.input) ? random_.below(kSlack) : 0;
    spans.emplace_back(array.bytes.data() + first * each, element_count(array.shape) * each);
  }
  if (words > 0) units_ = words;
  ++steps_;
  return spans;
}

std::vector<std::span<const std::byte>> SyntheticInputs::constant_arrays() const {
  std::vector<std::span<const std::byte>> spans(arrays_.size());
  for (size_t i = 0; i < spans.size(); ++i) {
    if (arrays_[i].input.fill != Fill::kSentences) spans[i] = arrays_[i].bytes;
  }
  return spans;
}

// Lengths are spread evenly up to the longest. As in NVIDIA's GNMT, each batch takes them from one of five buckets, so
// that little of it is padding.
int64_t SyntheticInputs::write_sentences(Array& array) {
  constexpr std::array<int, kLengthBuckets> kBuckets{2, 1, 3, 0, 4};
  const int bucket = kBuckets.at(steps_ % kBuckets.size());
  const int64_t longest = array.shape[1];
  auto* tokens = reinterpret_cast<int64_t*>(array.bytes.data());
  int64_t words = 0;
  for (int64_t row = 0; row < array.shape[0]; ++row) {
    const auto length =
        1 + static_cast<int64_t>((bucket + random_.uniform()) / kBuckets.size() * static_cast<double>(longest));
    for (int64_t i = 0; i < longest; ++i)
      tokens[row * longest + i] =
          i < length ? static_cast<int64_t>(random_.uniform(array.input.low, array.input.high)) : 0;
    words += length;
  }
  return words;
}

}  // namespace gradmark
