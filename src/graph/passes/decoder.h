#pragma once

#include "graph/graph.h"
#include "tensor/precision.h"

namespace gradmark {

// A language model as a server runs it. Numbers that stand for weights are indices into `parameters`.
struct DecoderStack {
  struct Norm {
    op::LayerNorm norm;
    int gain = -1;
    // -1 for an RMS norm.
    int bias = -1;
  };

  // The linear layers that read one input, side by side.
  struct Matrix {
    enum class Role : uint8_t { kLayer, kTable, kRouter };

    std::vector<int> weights, biases;
    bool is_transposed = false;
    int outputs = 0;
    int inputs = 0;
    Role role = Role::kLayer;

    double count() const { return static_cast<double>(outputs) * inputs; }
  };

  struct FeedForward {
    // With kSilu, `up` is the gate and then SwiGLU's other factor.
    op::Activation activation = op::Activation::kSilu;
    Matrix up, down;
  };

  struct Layer {
    Norm attention_norm;
    Matrix qkv;
    // Of each head's queries and keys. Empty, or both.
    std::vector<Norm> head_norms;
    op::Attention attention;
    Matrix output;
    Norm network_norm;
    // Several are experts.
    std::vector<FeedForward> networks;
    std::optional<op::Experts> experts;
    Matrix router;
  };

  std::vector<Parameter> parameters;
  Matrix embedding;
  // A table of learned positions, or -1.
  int positions = -1;
  std::vector<Layer> layers;
  Norm final_norm;
  Matrix head;

  int width() const { return head.inputs; }
  int vocabulary() const { return head.outputs; }
  const op::Attention& attention() const { return layers[0].attention; }
  int head_size() const { return layers[0].output.inputs / attention().heads; }
  // Tied tables count once.
  std::vector<const Matrix*> matrices() const;
};

// Of a language model's graph in inference. Throws Unsupported if it has another form.
DecoderStack decoder_of(const Graph& graph);

// Quantised weights share a scale in blocks of this many inputs. The scale is in bf16.
constexpr int kQuantizedBlock = 32;

// How a server stores a model.
struct DecoderFormat {
  // Of the KV cache, and of weights that are not quantised.
  DType type = DType::kFp32;
  std::optional<Quantize> quantize;

  // The embedding and the head lose too much in int4, and a router is small.
  std::optional<Quantize> quantize_of(const DecoderStack::Matrix& matrix) const;
  double bytes_of(const DecoderStack::Matrix& matrix) const;
};

// What a step must compute and read.
struct DecoderCounts {
  DecoderCounts(const DecoderStack& decoder, const DecoderFormat& format);

  double weight_bytes = 0;
  // What every step reads, and what it reads for each expert that has a token.
  double step_bytes = 0;
  double expert_bytes = 0;
  // Of one token in one layer.
  double cache_bytes = 0;
  // In the layers' products, in the head's, and for each position that a token attends to in one layer.
  double token_flops = 0;
  double head_flops = 0;
  double attention_flops = 0;
};

}  // namespace gradmark
