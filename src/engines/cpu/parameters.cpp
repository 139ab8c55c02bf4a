#include "engines/cpu/parameters.h"

#include <atomic>

#include "base/error.h"
#include "base/math/random.h"
#include "engines/cpu/kernels/update.h"
#include "engines/cpu/plan/parallel.h"

namespace gradmark::cpu {

Parameters::Parameters(Plan& plan, const Graph& graph, const Weights& weights, bool training)
    : plan_(&plan),
      graph_(&graph),
      weights_(&weights),
      values_(plan.arena().persistent(0)),
      gradients_(plan.arena().persistent(0)),
      training_(training),
      entries_(graph.parameters.size()) {}

Parameters::Entry Parameters::declare(int index, const Layout& layout) {
  const size_t size =
      kernels::round_up(static_cast<int64_t>(layout.get_size()), kernels::kLargestBlock * sizeof(float));
  Entry& entry = entries_[index];
  if (entry.value) return entry;
  const auto fill = [this, index](const Tensor& to) { plan_->write((*weights_)(graph_->parameters[index]), to); };
  if (!training_) return entry = {plan_->constant(index, layout, "", fill)};
  if (graph_->parameters[index].trainable) {
    entry = {{{values_.id, bytes_}, layout}, {{gradients_.id, bytes_}, layout}};
    bytes_ += size;
    plan_->arena().resize(values_, bytes_);
  } else {
    entry.value = {plan_->arena().persistent(size), layout};
  }
  plan_->on_allocation([fill, value = entry.value] { fill(value); });
  return entry;
}

uint64_t Parameters::layout_signature() const {
  uint64_t signature = 0;
  for (const Entry& entry : entries_) {
    if (!entry.gradient) continue;
    const Layout& layout = entry.gradient.layout;
    for (const Shape& numbers : {layout.get_strides(), layout.get_inner_blks(), layout.get_inner_idxs()}) {
      for (const int64_t number : numbers) signature = Random{signature, static_cast<uint64_t>(number)}.next();
    }
  }
  return signature;
}

void Parameters::broadcast_from_first(Collectives& peers) {
  plan_->on_allocation([this, &peers] {
    // The flat arrays are summed as they lie, and oneDNN lays them out to suit each CPU.
    if (!peers.all_agree(layout_signature()))
      throw Unsupported("the ranks' CPUs lay the weights out differently", "give --isa avx2, or use --engine torch");
    peers.broadcast(on_device({plan_->arena().at<float>(values_), bytes_ / sizeof(float)}));
  });
}

void Parameters::add_exchange(Collectives& peers, size_t begin, size_t end) {
  plan_->add({}, [this, &peers, begin, end] {
    const std::span gradients(plan_->arena().at<float>({gradients_.id, begin}), (end - begin) / sizeof(float));
    pending_.push_back(peers.all_reduce_async(on_device(gradients)));
  });
}

void Parameters::add_wait() {
  plan_->add({}, [this] { wait_all(pending_); });
}

void Parameters::add_update(const Optimizer& optimizer, StepOutcome& outcome) {
  Arena& arena = plan_->arena();
  arena.resize(gradients_, bytes_);
  for (int slot = 0; slot < optimizer.slots(); ++slot) slots_.at(slot) = arena.persistent(bytes_);

  plan_->add({}, [this, &arena, &outcome, optimizer] {
    const kernels::Update work{.optimizer = optimizer,
                               .step = ++updates_,
                               .weights = arena.at<float>(values_),
                               .gradients = arena.at<float>(gradients_),
                               .first_slot = arena.at<float>(slots_[0]),
                               .second_slot = arena.at<float>(slots_[1])};
    std::atomic<bool> any = false;
    parallel_ranges(static_cast<int64_t>(bytes_ / sizeof(float)), [&](int64_t begin, int64_t end) {
      if (kernels::update(work, begin, end) && !any.load(std::memory_order_relaxed)) any = true;
    });
    outcome.gradients_all_zero = !any;
  });
}

std::vector<StatePiece> Parameters::state_pieces() const {
  std::vector<StatePiece> pieces;
  for (int index = 0; index < std::ssize(entries_); ++index) {
    const Entry& entry = entries_[index];
    if (!entry.value || graph_->parameters[index].frozen) continue;
    const auto add = [&](std::optional<int> slot, const Tensor& tensor) {
      pieces.push_back(
          {.parameter = index,
           .slot = slot,
           .count = element_count(graph_->parameters[index].shape),
           .read = [plan = plan_, tensor](std::span<float> host) { plan->read_into(host.data(), tensor); },
           .write = [plan = plan_, tensor](std::span<float> host) { plan->write_from(host.data(), tensor); }});
    };
    add(std::nullopt, entry.value);
    for (int slot = 0; slot < 2 && entry.gradient && slots_.at(slot); ++slot)
      add(slot, {{slots_.at(slot).id, entry.value.buffer.offset}, entry.value.layout});
  }
  return pieces;
}

}  // namespace gradmark::cpu
