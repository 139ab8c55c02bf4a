#pragma once

#include <rapidcheck.h>

#include <algorithm>
#include <numeric>

#include "graph/builder.h"
#include "models/llama.h"

// Small graphs of odd shapes, for use inside rc::check().
namespace gradmark {

inline int pick(int least, int most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

class RandomGraph {
 public:
  // `branches` adds what Inception, MobileNet and SE-ResNeXt have beyond a ResNet. With `offsets`, the input of each
  // ReLU and max pool has a parameter added to it, for without_ties(). Most channel counts are multiples of the unit.
  explicit RandomGraph(bool branches = false, bool offsets = false, int channel_unit = 1)
      : offsets_(offsets), channel_unit_(channel_unit) {
    const Shape shape{pick(2, 5), any_channels(), pick(3, 11), pick(3, 11)};
    if (pick(0, 1) == 0) {
      values_.push_back(next().learned(shape));
    } else {
      const Value bytes = next().input(DType::kUint8, {shape[0], shape[2], shape[3], shape[1]});
      const Value x = next().normalize(bytes, {std::vector<float>(shape[1], 120), std::vector<float>(shape[1], 60)});
      values_.push_back(convolve(x, any_channels(), /*keeps_size=*/false));
    }
    for (int layers = pick(1, 8); layers > 0; --layers)
      values_.push_back(branches && pick(0, 1) == 0 ? add_branch(values_.back()) : add_layer(values_.back()));
    if (pick(0, 1) == 0) {
      next().minimize_dot(values_.back());
      return;
    }
    Value x = branches && pick(0, 1) == 0 ? next().flatten(values_.back()) : next().global_average_pool(values_.back());
    if (pick(0, 1) == 0) x = relu(next().linear(x, pick(8, 40)));
    next().classify(next().linear(x, pick(2, 20)));
  }

  Graph graph;

 private:
  Builder next() { return Builder(graph).scope(std::to_string(graph.nodes.size())); }

  int any_channels() const { return (pick(1, 35) + channel_unit_ - 1) / channel_unit_ * channel_unit_; }

  Value offset(const Value& x) {
    if (!offsets_) return x;
    const Value offsets = next().scope("offset").learned(x.shape);
    return next().add(x, offsets);
  }

  Value relu(const Value& x) {
    const Value y = offset(x);
    return next().relu(y);
  }

  Value max_pool(const Value& x) {
    const Value y = offset(x);
    return next().max_pool(y, {.kernel = 3, .stride = pick(1, 2), .padding = 1});
  }

  Value convolve(const Value& x, int channels, bool keeps_size) {
    op::Conv conv{.channels = channels,
                  .kernel = keeps_size ? 1 + 2 * pick(0, 2) : *rc::gen::element(1, 1, 2, 3, 3, 5),
                  .stride = keeps_size ? 1 : pick(1, 3),
                  .bias = pick(0, 3) == 0};
    // The oneDNN inside LibTorch writes past its buffer in this gradient, when the channels do not fill a vector.
    if (conv.kernel == 1 && x.channels() % 16 != 0) conv.stride = 1;
    if (!keeps_size && std::min(x.shape[2], x.shape[3]) >= conv.kernel) conv.padding = pick(0, conv.padding);
    // See op::Conv::strides.
    if (conv.kernel == 2 * conv.padding && x.shape[3] < conv.stride) conv.stride = 1;
    if (pick(0, 4) == 0) conv.groups = std::gcd(channels, x.channels());
    return next().conv(x, conv);
  }

  Value add_branch(const Value& x) {
    const int kind = pick(0, 5);
    if (kind == 0) return next().activate(x, op::Activation::kRelu6);
    if (kind == 1 && std::min(x.shape[2], x.shape[3]) >= 3)
      return next().average_pool(x, {.counts_padding = pick(0, 1) == 0});
    if (kind == 2 && std::min(x.shape[2], x.shape[3]) >= 2) return next().max_pool(x, {.kernel = 3, .rounds_up = true});
    if (kind == 3)
      return next().conv(x, {.channels = any_channels(), .kernel = 1 + 2 * pick(0, 1), .width = 1 + 2 * pick(0, 3)});
    if (kind == 4) {
      const Value mean = next().global_average_pool(x);
      return next().multiply(x, next().activate(next().linear(mean, x.channels()), op::Activation::kSigmoid));
    }
    const int unit = pick(0, 1) == 0 ? 1 : 16;
    const Value first = convolve(x, unit * pick(1, 3), /*keeps_size=*/true);
    return next().concat({first, unit == 1 ? x : convolve(x, unit, /*keeps_size=*/true), first});
  }

  Value add_layer(const Value& x) {
    // Statistics of very few values magnify rounding beyond any tolerance.
    const bool can_normalize = element_count(x.shape) / x.channels() >= 8;
    const auto normalized = [&](const Value& y) { return can_normalize && pick(0, 3) > 0 ? next().batch_norm(y) : y; };
    switch (pick(0, 5)) {
      case 0: return convolve(x, any_channels(), /*keeps_size=*/false);
      case 1: return normalized(x);
      case 2: return relu(x);
      case 3: return max_pool(x);
      case 4: return relu(normalized(convolve(x, any_channels(), /*keeps_size=*/true)));
      default: break;
    }
    std::vector<Value> alike;
    std::ranges::copy_if(values_, std::back_inserter(alike),
                         [&](const Value& other) { return other.shape == x.shape; });
    const Value other = alike[pick(0, static_cast<int>(alike.size()) - 1)];
    const Value y = pick(0, 3) == 0 ? x : normalized(convolve(x, x.channels(), /*keeps_size=*/true));
    const Value sum = pick(0, 1) == 0 ? next().add(y, other) : next().add(other, y);
    return pick(0, 1) == 0 ? relu(sum) : sum;
  }

  bool offsets_;
  int channel_unit_;
  std::vector<Value> values_;
};

// With the parts of BERT, GPT-2 and ViT in any mixture.
inline Graph random_transformer(bool may_freeze = true) {
  Graph graph;
  const auto next = [&] { return Builder(graph).scope(std::to_string(graph.nodes.size())); };
  const Builder table = Builder(graph).scope("table");
  const int batch = pick(1, 3);
  const int heads = pick(1, 3);
  const int width = heads * pick(4, 20);
  const int words = pick(2, 40);
  const bool embeds = pick(0, 2) > 0;
  Value x = embeds ? table.embedding(next().indices(words, {batch, pick(2, 21)}), words, width)
                   : next().concat({next().token("token", {batch, 1, width}),
                                    next().transpose(next().learned({batch, width, pick(1, 20)}))});
  x = next().add_positions(x, "weight", 21);
  const auto linear = [&](const Value& from, int features) {
    return next()
        .with(&Builder::Style::frozen, may_freeze && pick(0, 4) == 0)
        .linear(from, {features, pick(0, 3) > 0, pick(0, 1) == 0});
  };
  for (int layers = pick(1, 2); layers > 0; --layers) {
    Value y = next().with(&Builder::Style::frozen, may_freeze && pick(0, 4) == 0).layer_norm(x, {});
    y = next().attention(
        pick(0, 1) == 0 ? std::vector{linear(y, 3 * width)} : std::vector{linear(y, width), linear(y, width), y},
        {.heads = heads, .causal = pick(0, 1) == 0});
    x = next().add(linear(y, width), x);
    y = next().activate(linear(x, pick(1, 70)), pick(0, 1) == 0 ? op::Activation::kGelu : op::Activation::kGeluTanh);
    x = next().add(x, linear(y, width));
  }
  const int ending = pick(0, 2);
  if (ending == 0) x = next().summarize(x, pick(0, 1) == 0 ? op::Summarize::kFirst : op::Summarize::kLast);
  x = embeds && pick(0, 1) == 0 ? table.linear(x, {.features = words, .bias = false}) : linear(x, words);
  next().classify(ending == 1 ? next().transpose(x) : x);
  return graph;
}

// Of any dense family.
inline Graph random_llama() {
  const int key_heads = pick(1, 2);
  const LlamaConfig config{.vocab_size = pick(2, 70),
                           .hidden_size = pick(0, 1) == 0 ? 8 * pick(1, 4) : pick(5, 40),
                           .intermediate_size = pick(0, 1) == 0 ? 8 * pick(1, 4) : pick(1, 50),
                           .num_hidden_layers = 2,
                           .num_attention_heads = key_heads * pick(1, 3),
                           .num_key_value_heads = key_heads,
                           .head_dim = *rc::gen::element(6, 8, 16),
                           .tie_word_embeddings = pick(0, 1) == 0,
                           .rope_theta = 50,
                           .qkv_bias = pick(0, 1) == 0,
                           .output_bias = pick(0, 1) == 0,
                           .mlp_bias = pick(0, 1) == 0,
                           .qk_norm = pick(0, 1) == 0,
                           .windows = {0, pick(0, 6)}};
  return llama("", "", config).build({.batch = pick(1, 2), .sequence_length = pick(2, 9)});
}

}  // namespace gradmark
