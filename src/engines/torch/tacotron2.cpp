#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <fmt/format.h>

#include "engines/torch/handwritten.h"
#include "engines/torch/sequences.h"

namespace gradmark::aten {
namespace {

at::Tensor conv_and_norm(Layers& layers, const char* stack, int i, const at::Tensor& x) {
  const std::string name = fmt::format("{}.convolutions.{}", stack, i);
  return layers.batch_norm(name + ".1", layers.conv(name + ".0", x));
}

// [N, characters] to [N, characters, C].
at::Tensor encode_text(Layers& layers, const at::Tensor& text) {
  at::Tensor x = at::embedding(layers.master("embedding.weight"), text).transpose(1, 2);
  for (int i = 0; i < 3; ++i) x = layers.dropout(conv_and_norm(layers, "encoder", i, x).relu(), 0.5);
  return run_lstm(x.permute({2, 0, 1}), layers.lstm_weights("encoder.lstm"), layers.training())
      .states.transpose(0, 1)
      .contiguous();
}

at::Tensor prenet(Layers& layers, at::Tensor x) {
  for (const char* name : {"decoder.prenet.layers.0", "decoder.prenet.layers.1"})
    x = layers.dropout(layers.linear(name, x).relu(), 0.5, /*also_in_inference=*/true);
  return x;
}

at::Tensor postnet(Layers& layers, at::Tensor x) {
  for (int i = 0; i < 5; ++i) {
    x = conv_and_norm(layers, "postnet", i, x);
    x = layers.dropout(i < 4 ? x.tanh() : x, 0.5);
  }
  return x;
}

// Makes one frame at a time, with attention that knows where it has already looked.
class FrameDecoder {
 public:
  FrameDecoder(Layers& layers, const at::Tensor& memory)
      : layers_(&layers),
        memory_(memory),
        keys_(layers.linear("decoder.attention_layer.memory_layer", memory)),
        attender_(layers.lstm_weights("decoder.attention_rnn"), memory.size(0)),
        speaker_(layers.lstm_weights("decoder.decoder_rnn"), memory.size(0)),
        focus_(at::zeros({memory.size(0), memory.size(1)}, memory.options())),
        total_focus_(focus_),
        context_(at::zeros({memory.size(0), memory.size(2)}, memory.options())) {}

  // From the prenet's view of the frame before. Returns the frame, and the logit of its being the last.
  std::pair<at::Tensor, at::Tensor> step(const at::Tensor& before) {
    Layers& layers = *layers_;
    attender_.state = layers.dropout(attender_.step(at::cat({before, context_}, 1)), 0.1);
    const at::Tensor places =
        layers.conv("decoder.attention_layer.location_layer.location_conv", at::stack({focus_, total_focus_}, 1));
    const at::Tensor sum =
        layers.linear("decoder.attention_layer.location_layer.location_dense", places.transpose(1, 2))
            .add(layers.linear("decoder.attention_layer.query_layer", attender_.state).unsqueeze(1))
            .add_(keys_);
    focus_ = layers.linear("decoder.attention_layer.v", sum.tanh_()).squeeze(2).softmax(1);
    total_focus_ = total_focus_.add(focus_);
    context_ = focus_.unsqueeze(1).bmm(memory_).squeeze(1);
    speaker_.state = layers.dropout(speaker_.step(at::cat({attender_.state, context_}, 1)), 0.1);
    const at::Tensor both = at::cat({speaker_.state, context_}, 1);
    return {layers.linear("decoder.linear_projection", both), layers.linear("decoder.gate_layer", both)};
  }

 private:
  Layers* layers_;
  at::Tensor memory_, keys_;
  Cell attender_, speaker_;
  at::Tensor focus_, total_focus_, context_;
};

}  // namespace

// Inference takes only its length from `mel`, since untrained weights would stop at once or never.
Outputs run_tacotron2(Layers& layers, const at::Tensor& text, const at::Tensor& mel) {
  FrameDecoder decoder(layers, encode_text(layers, text));
  const int64_t length = mel.size(2);
  const at::Tensor silence = at::zeros({mel.size(0), mel.size(1)}, mel.options());
  std::vector<at::Tensor> taught;
  if (layers.training())
    taught = prenet(layers, at::cat({silence.unsqueeze(0), mel.permute({2, 0, 1}).narrow(0, 0, length - 1)})).unbind();
  std::vector<at::Tensor> frames(length);
  std::vector<at::Tensor> gates(length);
  for (int64_t i = 0; i < length; ++i) {
    std::tie(frames[i], gates[i]) =
        decoder.step(layers.training() ? taught[i] : prenet(layers, i == 0 ? silence : frames[i - 1]));
  }
  const at::Tensor rough = at::stack(frames, 2);
  const at::Tensor fine = rough.add(postnet(layers, rough));
  if (!layers.training()) return {fine};

  const at::Tensor stops = at::cat(gates, 1).to(at::kFloat);
  const at::Tensor is_last = at::zeros_like(stops);
  is_last.select(1, -1).fill_(1);
  return {fine, at::mse_loss(rough.to(at::kFloat), mel)
                    .add(at::mse_loss(fine.to(at::kFloat), mel))
                    .add(at::binary_cross_entropy_with_logits(stops, is_last))};
}

}  // namespace gradmark::aten
