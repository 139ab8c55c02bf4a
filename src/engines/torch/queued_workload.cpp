#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/StreamGuard.h>

#include <algorithm>
#include <array>

#include "device/aten.h"
#include "device/event.h"
#include "device/gpu.h"
#include "engines/torch/state_pieces.h"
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
  QueuedWorkload(const Device& device, QueueOptions options, const std::function<std::unique_ptr<Step>()>& make_step)
      : device_(to_aten(device)),
        compute_(new_stream(device_)),
        copies_(new_stream(device_)),
        idle_(new_stream(device_)),
        on_compute_(compute_),
        step_(make_step()),
        options_(std::move(options)),
        last_end_(compute_) {}
  QueuedWorkload(const QueuedWorkload&) = delete;
  QueuedWorkload& operator=(const QueuedWorkload&) = delete;

  int depth() const override { return kQueuedSteps; }
  bool is_captured() const override { return options_.captures; }
  std::vector<std::string> notes() const override {
    std::vector<std::string> all = options_.notes;
    std::ranges::move(step_->notes(), std::back_inserter(all));
    return all;
  }

  bool keep_on_device(const Inputs& arrays) override {
    const c10::StreamGuard on_own_stream(compute_);
    resident_.clear();
    for (const std::span<const std::byte> array : arrays) {
      const at::Tensor host = at::from_blob(const_cast<std::byte*>(array.data()), {std::ssize(array)}, at::kByte);
      resident_.push_back({array, array.empty() ? at::Tensor() : host.to(device_)});
    }
    return std::ranges::none_of(arrays, &std::span<const std::byte>::empty);
  }

  void start_clock() override {
    compute_.synchronize();
    last_end_ = Event(compute_);
  }

  void start_step(const Inputs& inputs) override { start(inputs, /*images_on_device=*/false); }
  void start_step_on_device(const Inputs& inputs) override { start(inputs, /*images_on_device=*/true); }

  void start(const Inputs& inputs, bool images_on_device) {
    // Another workload may have been loaded since.
    const c10::StreamGuard on_own_stream(compute_);
    Slot& slot = slots_.at(started_++ % kQueuedSteps);
    upload(inputs, slot, images_on_device);
    if (options_.captures && !replay_) capture(slot.inputs);
    slot.start = Event(compute_);
    slot.waits.clear();
    if (replay_) {
      for (size_t i = 0; i < slot.inputs.size(); ++i) captured_inputs_[i].copy_(slot.inputs[i]);
      replay_();
    } else {
      const Mark on_phase = [&](Phase phase, const std::vector<int>&) {
        // A wait ends with whatever follows it.
        if (slot.waits.size() % 2 == 1) slot.waits.emplace_back(compute_);
        if (phase == Phase::kExchange) slot.waits.emplace_back(compute_);
      };
      answer_ = step_->run(slot.inputs, on_phase, {});
    }
    if (!slot.answer.defined() || slot.answer.sizes() != answer_.sizes()) slot.answer = pinned_like(answer_);
    slot.answer.copy_(answer_, /*non_blocking=*/true);
    slot.end = Event(compute_);
    slot.queued = Event(idle_);
  }

  StepOutcome finish_step() override {
    const Slot& slot = slots_.at(finished_++ % kQueuedSteps);
    DeviceTiming timing{.seconds = std::exchange(last_end_, slot.end).seconds_until(slot.end),
                        .busy = slot.start.seconds_until(slot.end),
                        .backlog = std::max(0.0, slot.queued.seconds_until(slot.end))};
    for (size_t i = 1; i < slot.waits.size(); i += 2)
      timing.exchange_wait += slot.waits[i - 1].seconds_until(slot.waits[i]);
    output_ = step_->trains() ? at::Tensor() : slot.answer;
    StepOutcome outcome = step_->outcome_of(slot.answer);
    timing.exchange_wait = step_->exchange_wait(slot.answer).value_or(timing.exchange_wait);
    outcome.device = timing;
    return outcome;
  }

  std::vector<ProfileSpan> profile(const Inputs& inputs) override {
    // A replay has no layers to time, and holds the memory that they need. The next step captures it again.
    replay_ = {};
    upload(inputs, slots_[0], /*images_on_device=*/false);
    return step_->profile(slots_[0].inputs);
  }

  std::span<const float> output() override {
    if (!output_.defined()) output_ = step_->output();
    return floats_of(output_);
  }
  std::vector<float> parameter(int index) override { return step_->parameter(index); }
  std::vector<float> gradient(int index) override { return step_->gradient(index); }

  std::vector<StatePiece> state_pieces() override { return step_->state_pieces(); }
  StepCounts step_counts() override {
    StepCounts counts = step_->step_counts();
    counts.generator = generator_state(device_);
    return counts;
  }
  void resume(int64_t steps, const StepCounts& counts) override {
    step_->resume(steps, counts);
    set_generator_state(device_, counts.generator);
  }

 private:
  // What one step in flight needs.
  struct Slot {
    // Each input is its buffer, or a view of a resident array.
    std::vector<at::Tensor> pinned, buffers, inputs;
    at::Tensor answer;
    Event start, end;
    // The start and the end of each wait for other ranks.
    std::vector<Event> waits;
    // When the host had queued all of it, on the device's clock.
    Event queued;
  };

  struct Resident {
    std::span<const std::byte> host;
    at::Tensor bytes;
  };

  // Undefined unless that input lies within its resident array.
  at::Tensor resident_view(size_t index, const at::Tensor& input) const {
    if (index >= resident_.size()) return {};
    const auto& [array, bytes] = resident_[index];
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(input.const_data_ptr()) - reinterpret_cast<uintptr_t>(array.data());
    if (offset >= array.size() || input.nbytes() > array.size() - offset) return {};
    return bytes.narrow(0, static_cast<int64_t>(offset), static_cast<int64_t>(input.nbytes()))
        .view(input.scalar_type())
        .view(input.sizes());
  }

  void upload(const Inputs& inputs, Slot& slot, bool images_on_device) {
    const std::vector<at::Tensor> host = step_->wrap(inputs);
    for (auto* tensors : {&slot.pinned, &slot.buffers, &slot.inputs}) tensors->resize(host.size());
    // They are allocated on this stream too: a block from the other's pool could still be in use by work queued there.
    const c10::StreamGuard on_copies(copies_);
    bool copied = false;
    for (size_t i = 0; i < host.size(); ++i) {
      slot.inputs[i] = resident_view(i, host[i]);
      if (slot.inputs[i].defined()) continue;
      if (!slot.buffers[i].defined()) slot.buffers[i] = at::empty(host[i].sizes(), host[i].options().device(device_));
      at::Tensor source;
      if (i == 0 && images_on_device) {
        source = at::from_blob(host[i].data_ptr(), host[i].sizes(), slot.buffers[i].options());
      } else {
        if (!slot.pinned[i].defined()) slot.pinned[i] = pinned_like(host[i]);
        source = slot.pinned[i].copy_(host[i]);
      }
      slot.inputs[i] = slot.buffers[i].copy_(source, /*non_blocking=*/true);
      copied = true;
    }
    if (!copied) return;
    const Event arrived(copies_);
    arrived.make_stream_wait(compute_);
    // The decoder may then write the next batch there.
    if (images_on_device) arrived.wait();
  }

  // The steps that must come first leave no trace.
  void capture(const std::vector<at::Tensor>& inputs) {
    captured_inputs_.clear();
    for (const at::Tensor& input : inputs) captured_inputs_.push_back(input.clone());
    const std::vector<at::Tensor> state = step_->state();
    std::vector<at::Tensor> saved;
    saved.reserve(state.size());
    for (const at::Tensor& tensor : state) saved.push_back(tensor.to(at::kCPU));
    const std::string generator = generator_state(device_);
    for (int step = 0; step < kStepsBeforeCapture; ++step) step_->run(captured_inputs_, {}, {});
    set_generator_state(device_, generator);
    for (size_t i = 0; i < state.size(); ++i) state[i].copy_(saved[i]);
    replay_ = capture_gpu_work([this] { answer_ = step_->run(captured_inputs_, {}, {}); });
  }

  at::Device device_;
  c10::Stream compute_;
  c10::Stream copies_;
  c10::Stream idle_;
  c10::StreamGuard on_compute_;
  std::unique_ptr<Step> step_;
  QueueOptions options_;
  std::function<void()> replay_;
  std::vector<Resident> resident_;
  std::vector<at::Tensor> captured_inputs_;
  at::Tensor answer_;
  at::Tensor output_;
  std::array<Slot, kQueuedSteps> slots_;
  size_t started_ = 0;
  size_t finished_ = 0;
  Event last_end_;
};

}  // namespace

std::unique_ptr<Workload> queued_workload(const EngineSettings& settings, QueueOptions options,
                                          const std::function<std::unique_ptr<Step>()>& make_step) {
  auto queued = std::make_unique<QueuedWorkload>(settings.device, std::move(options), make_step);
  // The weights were written on its stream, and the next workload reads them on another.
  if (settings.several_batches) queued->start_clock();
  return queued;
}

}  // namespace gradmark::aten
