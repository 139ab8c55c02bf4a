#include <ATen/ops/empty.h>
#include <c10/core/StreamGuard.h>

#include <algorithm>
#include <array>

#include "engines/gpu.h"
#include "engines/torch/graph_step.h"
#include "engines/torch/instant.h"
#include "engines/torch/workloads.h"

namespace gradmark::aten {
namespace {

// Enough for cuDNN to choose its algorithms and for every library to take its memory.
constexpr int kStepsBeforeCapture = 3;

at::Tensor pinned_like(const at::Tensor& tensor) {
  return at::empty(tensor.sizes(), at::TensorOptions(tensor.scalar_type()).pinned_memory(true));
}

// The host waits only for the oldest step, when all slots are taken, so the device always has work.
class QueuedWorkload final : public Workload {
 public:
  QueuedWorkload(const Graph& graph, const EngineSettings& settings, const Weights& weights, bool tuned)
      : device_(settings.device),
        compute_(another_stream(device_)),
        copies_(another_stream(device_)),
        idle_(another_stream(device_)),
        on_compute_(compute_),
        step_(graph, settings, weights, tuned),
        captures_(tuned && settings.peers == nullptr),
        last_end_(compute_) {}
  QueuedWorkload(const QueuedWorkload&) = delete;
  QueuedWorkload& operator=(const QueuedWorkload&) = delete;

  int depth() const override { return kQueuedSteps; }
  bool is_captured() const override { return captures_; }

  void start_clock() override {
    compute_.synchronize();
    last_end_ = Instant(compute_);
  }

  void start_step(const Inputs& inputs) override {
    // Another workload may have been loaded since.
    const c10::StreamGuard on_own_stream(compute_);
    Slot& slot = slots_.at(started_++ % kQueuedSteps);
    upload(inputs, slot);
    if (captures_ && !replay_) capture(slot.inputs);
    slot.exchange = slot.update = slot.start = Instant(compute_);
    if (replay_) {
      for (size_t i = 0; i < slot.inputs.size(); ++i) captured_inputs_[i].copy_(slot.inputs[i]);
      replay_();
    } else {
      answer_ = step_.run(slot.inputs, [&](Phase phase, const std::vector<int>&) {
        slot.update = Instant(compute_);
        if (phase == Phase::kExchange) slot.exchange = slot.update;
        slot.exchanges = slot.exchanges || phase == Phase::kExchange;
      });
    }
    if (!slot.answer.defined() || slot.answer.sizes() != answer_.sizes()) slot.answer = pinned_like(answer_);
    slot.answer.copy_(answer_, /*non_blocking=*/true);
    slot.end = Instant(compute_);
    slot.queued = Instant(idle_);
  }

  StepOutcome finish_step() override {
    const Slot& slot = slots_.at(finished_++ % kQueuedSteps);
    const DeviceTiming timing{.seconds = std::exchange(last_end_, slot.end).seconds_until(slot.end),
                              .busy = slot.start.seconds_until(slot.end),
                              .backlog = std::max(0.0, slot.queued.seconds_until(slot.end)),
                              .exchange_wait = slot.exchanges ? slot.exchange.seconds_until(slot.update) : 0};
    output_ = step_.trains() ? at::Tensor() : slot.answer;
    StepOutcome outcome = step_.outcome_of(slot.answer);
    outcome.device = timing;
    return outcome;
  }

  std::vector<Span> profile(const Inputs& inputs) override {
    // A replay has no layers to time, and holds the memory that they need. The next step captures it again.
    replay_ = {};
    upload(inputs, slots_[0]);
    return step_.profile(slots_[0].inputs);
  }

  std::span<const float> output() override {
    if (!output_.defined()) output_ = step_.output();
    return floats_of(output_);
  }
  std::vector<float> parameter(int index) override { return step_.parameter(index); }
  std::vector<float> gradient(int index) override { return step_.gradient(index); }

 private:
  // What one step in flight needs.
  struct Slot {
    std::vector<at::Tensor> pinned;
    std::vector<at::Tensor> inputs;
    at::Tensor answer;
    bool exchanges = false;
    Instant start, exchange, update, end;
    // When the host had queued all of it, on the device's clock.
    Instant queued;
  };

  void upload(const Inputs& inputs, Slot& slot) {
    const std::vector<at::Tensor> host = step_.wrap(inputs);
    // They are allocated on this stream too: a block from the other's pool could still be in use by work queued there.
    const c10::StreamGuard on_copies(copies_);
    for (size_t i = 0; i < host.size(); ++i) {
      if (i == slot.inputs.size()) {
        slot.pinned.push_back(pinned_like(host[i]));
        slot.inputs.push_back(at::empty(host[i].sizes(), host[i].options().device(device_)));
      }
      slot.pinned[i].copy_(host[i]);
      slot.inputs[i].copy_(slot.pinned[i], /*non_blocking=*/true);
    }
    Instant(copies_).hold_back(compute_);
  }

  // The steps that must come first leave no trace.
  void capture(const std::vector<at::Tensor>& inputs) {
    captured_inputs_.clear();
    for (const at::Tensor& input : inputs) captured_inputs_.push_back(input.clone());
    const std::vector<at::Tensor> state = step_.state();
    std::vector<at::Tensor> saved;
    saved.reserve(state.size());
    for (const at::Tensor& tensor : state) saved.push_back(tensor.to(at::kCPU));
    for (int step = 0; step < kStepsBeforeCapture; ++step) step_.run(captured_inputs_);
    for (size_t i = 0; i < state.size(); ++i) state[i].copy_(saved[i]);
    replay_ = capture_gpu_work([this] { answer_ = step_.run(captured_inputs_); });
  }

  at::Device device_;
  c10::Stream compute_;
  c10::Stream copies_;
  c10::Stream idle_;
  c10::StreamGuard on_compute_;
  GraphStep step_;
  bool captures_;
  std::function<void()> replay_;
  std::vector<at::Tensor> captured_inputs_;
  at::Tensor answer_;
  at::Tensor output_;
  std::array<Slot, kQueuedSteps> slots_;
  size_t started_ = 0;
  size_t finished_ = 0;
  Instant last_end_;
};

}  // namespace

std::unique_ptr<Workload> queued_workload(const Graph& graph, const EngineSettings& settings, const Weights& weights,
                                          bool tuned) {
  return std::make_unique<QueuedWorkload>(graph, settings, weights, tuned);
}

}  // namespace gradmark::aten
