#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/shape.h"

namespace gradmark {

namespace op {

// A dense row-major array that comes with each batch.
struct Input {
  // How synthetic values are drawn from `low` up to `high`.
  enum class Fill : uint8_t {
    kEvenly,
    // Nearly all are 0, as the classes of a detector's anchors are.
    kMostlyZero,
    // Each row is a sentence, and zeros pad it.
    kSentences
  };

  DType type;
  double low = 0;
  double high = 1;
  Fill fill = Fill::kEvenly;
};

// Bytes [N, H, W, C] to (byte - mean) / deviation as [N, C, H, W].
struct Normalize {
  std::vector<float> mean;
  std::vector<float> deviation;
};

// Parameters: the value itself. If its first size is 1, it is repeated for each sample.
struct Learned {};

// Parameters: weight [channels, C / groups, kernel, width], then bias if it has one.
struct Conv {
  int channels = 0;
  int kernel = 1;
  int stride = 1;
  // The default keeps the size at stride 1.
  int padding = kernel / 2;
  int groups = 1;
  bool bias = false;
  // For a window that is not square. It is padded to keep the size.
  int width = 0;

  Shape window() const { return {kernel, width > 0 ? width : kernel}; }
  Shape paddings() const { return {padding, width > 0 ? width / 2 : padding}; }
  // With room for one window across, this is the least stride that gives one: on an input narrower than the stride,
  // oneDNN's weight gradient in bf16 reads scratch space that it has not written. Only a window of even width that is
  // padded by half of it still meets that, and no model has one.
  Shape strides(int64_t input_width) const {
    return {stride, std::min<int64_t>(stride, input_width + 2 * paddings()[1] - window()[1] + 1)};
  }
};

// Parameters: weight, bias, running_mean, running_var.
struct BatchNorm {
  float initial_gain = 1;
  float momentum = 0.1F;
  float epsilon = 1e-5F;
};

struct Relu {};
struct Add {};

struct MaxPool {
  int kernel = 2;
  int stride = 2;
  int padding = 0;
  // Whether a last window that reaches past the edge counts.
  bool rounds_up = false;
};

// At stride 1, keeping the size.
struct AveragePool {
  int kernel = 3;
  bool counts_padding = true;
};

// [N, C, H, W] to [N, C].
struct GlobalAveragePool {};

// Over the last axis. Parameters: weight [features, C], then bias if it has one.
struct Linear {
  int features = 0;
  bool bias = true;
  // The weight is [C, features], as in GPT-2's files.
  bool transposed = false;
};

enum class Activation : uint8_t { kRelu6, kSigmoid, kSilu, kGelu, kGeluTanh };

struct Dropout {
  float rate = 0.5F;
};

// By a value of the same shape, or a feature map by [N, C].
struct Multiply {};

struct Concat {
  int axis = 1;
};

// The same values, in the node's shape.
struct Reshape {};

// [N, A, B] to [N, B, A].
struct Transpose {};

// [N, T, C] to [N, C].
enum class Summarize : uint8_t { kFirst, kLast, kMean };

// Integers to rows of a table. Parameters: the table.
struct Embedding {};

// Adds row t of a table to position t. Parameters: the table.
struct Positions {};

struct OneHot {};

// Over the last axis. Parameters: weight, then bias unless it is RMS norm.
struct LayerNorm {
  float epsilon = 1e-5F;
  bool rms = false;
  // Above 1, the axis is this many heads, which are normalised apart with the same parameters.
  int heads = 1;
};

// Scaled dot-product attention of queries, keys and values, each [N, T, heads * D]; or of all three side by side.
struct Attention {
  int heads = 1;
  int key_heads = heads;
  bool causal = false;
  float dropout = 0;
  // For rotary positions, each of the D / 2 angles that one position turns by.
  std::vector<float> frequencies;
  // If not 0, a causal query sees only this many positions, its own among them.
  int window = 0;
};

// A mixture of experts: a router sends each token to some SwiGLU networks, and adds up their answers by its own
// softmax. Parameters: the router's weight [count, C], then each expert's gate [width, C], up [width, C] and down [C,
// width].
struct Experts {
  int count = 0;
  int chosen = 0;
  int width = 0;
  // Whether the chosen ones' shares are scaled to add up to 1.
  bool renormalizes = true;
};

// [N, T, C] to the last state of each direction. Parameters, for each direction: weight_ih, weight_hh, bias_ih, and a
// bias_hh that stays 0, since these models come from Keras, which has one bias.
struct Lstm {
  int hidden = 0;
  int directions = 1;
};

// A loss: the mean over int64 labels, from logits that have one more axis.
struct CrossEntropy {};

// A loss: the mean over int64 labels [N] of 0 or 1, from logits [N, 1].
struct BinaryCrossEntropy {};

// SSD's loss, from [N, 4 + classes, anchors], the true offsets [N, 4, anchors] and the true classes [N, anchors].
struct MultiBox {};

// A loss: the sum of a value times a float input of its shape. That input is then exactly the value's gradient.
struct Dot {};

}  // namespace op

using Operation = std::variant<op::Input, op::Normalize, op::Learned, op::Conv, op::BatchNorm, op::Relu, op::Add,
                               op::MaxPool, op::AveragePool, op::GlobalAveragePool, op::Linear, op::Activation,
                               op::Dropout, op::Multiply, op::Concat, op::Reshape, op::Transpose, op::Summarize,
                               op::Embedding, op::Positions, op::OneHot, op::LayerNorm, op::Attention, op::Lstm,
                               op::CrossEntropy, op::BinaryCrossEntropy, op::MultiBox, op::Dot, op::Experts>;

// "conv", "batch_norm".
std::string kind_of(const Operation& operation);

}  // namespace gradmark
