#include <ATen/ops/cat.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <fmt/format.h>

#include "engines/torch/handwritten.h"
#include "engines/torch/sequences.h"

// Sequences are [T, N, C] here.
namespace gradmark::aten {
namespace {

constexpr int64_t kPadding = 0;
constexpr int64_t kBeginning = 2;

class Translator {
 public:
  // `source` is [N, T], padded.
  Translator(Layers& layers, const at::Tensor& source) : layers_(&layers) {
    const at::Tensor lengths = source.ne(kPadding).sum(1).to(at::kCPU);
    const at::Tensor words = source.narrow(1, 0, lengths.max().item<int64_t>());
    const auto layer = [&](int i, const at::Tensor& x) {
      const auto weights = layers.lstm_weights(fmt::format("encoder.rnn_layers.{}", i));
      return run_lstm(drop(x), weights, layers.training(), i == 0 ? lengths : at::Tensor()).states;
    };
    at::Tensor x = layer(1, layer(0, embed(words.t())));
    for (const int i : {2, 3}) x = layer(i, x).add(x);
    memory_ = x.transpose(0, 1);
    keys_ = layers.linear(attention("linear_k"), memory_).add(layers.weight(attention("normalize_bias")));
    is_padding_ = words.eq(kPadding).unsqueeze(1);
    const at::Tensor& direction = layers.master(attention("linear_att"));
    direction_ = direction.div(direction.norm()).mul(layers.master(attention("normalize_scalar"))).to(layers.type());
  }

  // The logits that follow `words`. `recur(i, x)` is the decoder's LSTM number i.
  at::Tensor decode(const at::Tensor& words, const std::function<at::Tensor(int, const at::Tensor&)>& recur) const {
    at::Tensor x = recur(0, drop(embed(words)));
    const at::Tensor context = attend(x);
    for (const int i : {1, 2, 3}) {
      const at::Tensor y = recur(i, drop(at::cat({x, context}, 2)));
      x = i == 1 ? y : y.add(x);
    }
    return layers_->linear("decoder.classifier.classifier", x);
  }

  std::vector<at::Tensor> decoder_weights(int i) const {
    return layers_->lstm_weights(i == 0 ? "decoder.att_rnn.rnn" : fmt::format("decoder.rnn_layers.{}", i - 1));
  }

 private:
  static std::string attention(const char* part) { return std::string("decoder.att_rnn.attn.") + part; }
  at::Tensor drop(const at::Tensor& x) const { return layers_->dropout(x, 0.2); }
  at::Tensor embed(const at::Tensor& words) const {
    return at::embedding(layers_->master("encoder.embedder.weight"), words, kPadding).to(layers_->type());
  }

  // Bahdanau's, normalised.
  at::Tensor attend(const at::Tensor& x) const {
    const at::Tensor queries = layers_->linear(attention("linear_q"), x.transpose(0, 1));
    const at::Tensor scores = queries.unsqueeze(2).add(keys_.unsqueeze(1)).tanh_().matmul(direction_);
    return scores.masked_fill(is_padding_, -INFINITY).softmax(2).bmm(memory_).transpose(0, 1);
  }

  Layers* layers_;
  // [N, T, C]
  at::Tensor memory_, keys_;
  at::Tensor is_padding_;
  at::Tensor direction_;
};

}  // namespace

// The output is [N, T]: in training the loss of each target word, and in inference the logit of each word chosen.
Outputs run_gnmt(Layers& layers, const at::Tensor& source, const at::Tensor& target) {
  const Translator translator(layers, source);
  const int64_t batch = target.size(0);
  const auto length = target.ne(kPadding).sum(1).max().item<int64_t>();
  at::Tensor words = at::full({1, batch}, kBeginning, target.options());
  if (layers.training()) {
    constexpr double kSmoothing = 0.1;
    const at::Tensor wanted = target.narrow(1, 0, length).t();
    const at::Tensor logits =
        translator.decode(at::cat({words, wanted.narrow(0, 0, length - 1)}), [&](int i, const at::Tensor& x) {
          return run_lstm(x, translator.decoder_weights(i), /*training=*/true).states;
        });
    const at::Tensor logs = logits.log_softmax(2, at::kFloat);
    const at::Tensor losses =
        logs.gather(2, wanted.unsqueeze(2)).squeeze(2).lerp(logs.mean(2), kSmoothing).neg().mul(wanted.ne(kPadding));
    return {losses.t(), losses.sum().div(batch)};
  }

  // Greedily, for as long as the longest target.
  std::vector<Cell> cells;
  for (const int i : {0, 1, 2, 3}) cells.emplace_back(translator.decoder_weights(i), batch);
  std::vector<at::Tensor> best(length);
  for (at::Tensor& logit : best) {
    std::tie(logit, words) =
        translator.decode(words, [&](int i, const at::Tensor& x) { return cells[i].step(x[0]).unsqueeze(0); }).max(2);
  }
  return {at::cat(best).t()};
}

}  // namespace gradmark::aten
