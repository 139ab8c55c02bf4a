#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/conv_transpose1d.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include "engines/torch/handwritten.h"

// Audio is [N, 8, samples / 8] here. Before every fourth flow, two channels leave as they are.
namespace gradmark::aten {
namespace {

constexpr int kFlows = 12;
constexpr int64_t kGroup = 8;

bool sheds_channels(int flow) { return flow > 0 && flow % 4 == 0; }

// The shift and the log of the scale that a flow gives the second half of the channels, from the first.
std::vector<at::Tensor> coupling(Layers& layers, int flow, const at::Tensor& half, const at::Tensor& condition) {
  constexpr int kDepth = 8;
  const auto name = [&](const char* part, int i) { return fmt::format("WN.{}.{}.{}", flow, part, i); };
  at::Tensor x = layers.conv(fmt::format("WN.{}.start", flow), half);
  at::Tensor skips;
  for (int i = 0; i < kDepth; ++i) {
    const std::vector<at::Tensor> gates =
        layers.conv(name("in_layers", i), x, 1 << i).add(layers.conv(name("cond_layers", i), condition)).chunk(2, 1);
    const at::Tensor y = layers.conv(name("res_skip_layers", i), gates[0].tanh().mul(gates[1].sigmoid()));
    const std::vector<at::Tensor> parts = y.chunk(i + 1 < kDepth ? 2 : 1, 1);
    if (parts.size() == 2) x = x.add(parts[0]);
    skips = i == 0 ? parts.back() : skips.add(parts.back());
  }
  return layers.conv(fmt::format("WN.{}.end", flow), skips).to(at::kFloat).chunk(2, 1);
}

at::Tensor mixing(const Layers& layers, int flow) {
  return layers.master(fmt::format("convinv.{}.conv.weight", flow)).squeeze(2).to(at::kFloat);
}

// From audio to noise. The loss is the negative log-likelihood of a sample.
Outputs to_noise(Layers& layers, at::Tensor x, const at::Tensor& condition) {
  const int64_t count = x.numel();
  std::vector<at::Tensor> noise;
  at::Tensor log_volume = at::zeros({}, x.options());
  for (int flow = 0; flow < kFlows; ++flow) {
    if (sheds_channels(flow)) {
      noise.push_back(x.narrow(1, 0, 2));
      x = x.slice(1, 2);
    }
    const at::Tensor matrix = mixing(layers, flow);
    const std::vector<at::Tensor> halves = at::conv1d(x, matrix.unsqueeze(2)).chunk(2, 1);
    const std::vector<at::Tensor> change = coupling(layers, flow, halves[0], condition);
    x = at::cat({halves[0], change[0].addcmul(change[1].exp(), halves[1])}, 1);
    log_volume = log_volume.add(change[1].sum()).add(matrix.logdet(), x.size(0) * x.size(2));
  }
  noise.push_back(x);
  const at::Tensor z = at::cat(noise, 1);
  return {z.flatten(1), z.square().sum().div(2).sub(log_volume).div(count)};
}

at::Tensor to_audio(Layers& layers, const at::Tensor& noise, const at::Tensor& condition) {
  at::Tensor x = noise.slice(1, 4);
  for (int flow = kFlows - 1; flow >= 0; --flow) {
    const std::vector<at::Tensor> halves = x.chunk(2, 1);
    const std::vector<at::Tensor> change = coupling(layers, flow, halves[0], condition);
    const at::Tensor inverse = layers.derived(fmt::format("inverse {}", flow), [&] {
      return mixing(layers, flow).to(at::kCPU).inverse().unsqueeze(2).to(x.device());
    });
    x = at::conv1d(at::cat({halves[0], halves[1].sub(change[0]).div(change[1].exp())}, 1), inverse);
    if (sheds_channels(flow)) x = at::cat({noise.narrow(1, flow / 2 - 2, 2), x}, 1);
  }
  return x.transpose(1, 2).flatten(1);
}

}  // namespace

Outputs run_waveglow(Layers& layers, const at::Tensor& mel, const at::Tensor& audio) {
  constexpr int64_t kHop = 256;
  const at::Tensor stretched = at::conv_transpose1d(mel.to(layers.type()), layers.weight("upsample.weight"),
                                                    layers.weight("upsample.bias"), kHop);
  const at::Tensor condition =
      stretched.narrow(2, 0, audio.size(1)).unflatten(2, {-1, kGroup}).transpose(2, 3).flatten(1, 2);
  const at::Tensor groups = audio.unflatten(1, {-1, kGroup}).transpose(1, 2);
  return layers.training() ? to_noise(layers, groups, condition) : Outputs{to_audio(layers, groups, condition)};
}

}  // namespace gradmark::aten
