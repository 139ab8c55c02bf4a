#include "engines/torch/flat_parameters.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include "base/contains.h"
#include "device/aten.h"
#include "engines/torch/state_pieces.h"

namespace gradmark::aten {
namespace {

// In values. cuBLAS's fastest kernels want 128 bytes.
constexpr int64_t kAlignment = 64;
// A CPU's optimiser makes several passes, which should stay in the cache.
constexpr int64_t kUpdatedPiece = 1 << 18;

int64_t rounded_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

CommBuffer comm_buffer(const at::Tensor& flat) {
  DType type = flat.scalar_type() == at::kHalf ? DType::kFp16 : DType::kFp32;
  if (flat.scalar_type() == at::kBFloat16) type = DType::kBf16;
  return {flat.data_ptr(), static_cast<size_t>(flat.numel()), type, /*on_host=*/false,
          std::make_shared<at::Tensor>(flat)};
}

}  // namespace

FlatParameters::FlatParameters(const Graph& graph, const std::vector<Block>& blocks, const EngineSettings& settings,
                               const Weights& weights)
    : graph_(&graph),
      peers_(settings.peers),
      shard_(settings.strategy.shard),
      ranks_(shard_ == Shard::kNone ? 1 : settings.strategy.ranks),
      rank_(shard_ == Shard::kNone ? 0 : settings.rank),
      options_(at::TensorOptions(shard_ == Shard::kNone ? at::kFloat : to_aten(settings.policy().activations))
                   .device(to_aten(settings.device))),
      read_by_(blocks.size()),
      group_of_(graph.parameters.size(), -1),
      offsets_(graph.parameters.size()),
      views_(graph.parameters.size()) {
  form_groups(blocks);
  allocate_weights();
  allocate_gradients();
  for (const Group& group : groups_) {
    load(group, weights);
    if (shard_ == Shard::kNone && peers_ != nullptr) peers_->broadcast(comm_buffer(group.own));
    // With a version of its own, since writing to the buffer would otherwise make autograd refuse what it has saved.
    for (const int index : group.parameters)
      views_[index] = view_of(group.whole, index).variable_data().set_requires_grad(group.is_trained);
  }
}

void FlatParameters::form_groups(const std::vector<Block>& blocks) {
  const std::vector<int> owners = owners_of(*graph_, blocks);
  std::map<std::pair<int, bool>, int> numbers;
  for (int index = 0; index < std::ssize(owners); ++index) {
    const Parameter& parameter = graph_->parameters[index];
    if (!parameter.trainable && (!parameter.frozen || shard_ != Shard::kFull)) continue;
    const auto [entry, is_new] = numbers.try_emplace({owners[index], parameter.trainable}, groups_.size());
    if (is_new) groups_.push_back({.block = owners[index], .is_trained = parameter.trainable});
    Group& group = groups_[group_of_[index] = entry->second];
    group.parameters.push_back(index);
    offsets_[index] = group.size;
    group.size += rounded_up(element_count(parameter.shape), kAlignment);
  }
  for (Group& group : groups_) group.size = rounded_up(group.size, ranks_ * kAlignment);
  for (int block = static_cast<int>(blocks.size()) - 1; block >= 0; --block) {
    for (const int index : blocks[block].parameters) {
      if (group_of_[index] < 0 || contains(read_by_[block], group_of_[index])) continue;
      read_by_[block].push_back(group_of_[index]);
      groups_[group_of_[index]].first_reader = block;
    }
  }
}

void FlatParameters::allocate_weights() {
  // For the frozen and the trained groups of even and odd blocks.
  buffers_.resize(4);
  for (Group& group : groups_) {
    const bool takes_turns = shard_ == Shard::kFull && group.block != kSeveralBlocks;
    group.buffer = takes_turns ? 2 * (group.block % 2) + (group.is_trained ? 1 : 0) : static_cast<int>(buffers_.size());
    Buffer& buffer = takes_turns ? buffers_[group.buffer] : buffers_.emplace_back();
    buffer.size = std::max(buffer.size, group.size);
  }
  for (Buffer& buffer : buffers_) {
    if (buffer.size > 0) buffer.memory = at::zeros({buffer.size}, options_);
  }
  for (Group& group : groups_) {
    group.whole = buffers_[group.buffer].memory.narrow(0, 0, group.size);
    const at::TensorOptions master = group.is_trained ? options_.dtype(at::kFloat) : options_;
    const bool is_in_place = shard_ != Shard::kFull && master.dtype() == options_.dtype();
    group.own = is_in_place ? share_of(group.whole) : at::zeros({group.size / ranks_}, master);
  }
}

// Under full sharding they take turns too, in the order in which the backward pass comes to them.
void FlatParameters::allocate_gradients() {
  const at::TensorOptions options = options_.dtype(at::kFloat);
  std::map<int, Group*> in_turn;
  for (Group& group : groups_) {
    if (!group.is_trained) continue;
    if (shard_ == Shard::kFull && group.block != kSeveralBlocks) {
      in_turn[group.block] = &group;
      group.own_gradient = at::zeros({group.size / ranks_}, options);
    } else {
      group.gradient = at::zeros({group.size}, options);
      group.own_gradient = share_of(group.gradient);
    }
  }
  std::array<std::vector<Group*>, 2> sides;
  for (size_t turn = 0; const auto& entry : in_turn) sides.at(turn++ % 2).push_back(entry.second);
  for (const std::vector<Group*>& side : sides) {
    if (side.empty()) continue;
    const at::Tensor memory = at::zeros({std::ranges::max(side, {}, &Group::size)->size}, options);
    for (Group* group : side) group->gradient = memory.narrow(0, 0, group->size);
  }
}

void FlatParameters::load(const Group& group, const Weights& weights) const {
  const int64_t begin = rank_ * group.own.numel();
  for (const int index : group.parameters) {
    const Parameter& parameter = graph_->parameters[index];
    const int64_t first = std::max(begin, offsets_[index]);
    const int64_t count = std::min(begin + group.own.numel(), offsets_[index] + element_count(parameter.shape)) - first;
    if (count <= 0) continue;
    const at::Tensor values = starting_values(weights, parameter, group.own.options());
    const at::Tensor flat = (values.dim() == 4 ? values.permute({0, 2, 3, 1}) : values).reshape(-1);
    group.own.narrow(0, first - begin, count).copy_(flat.narrow(0, first - offsets_[index], count));
  }
}

at::Tensor FlatParameters::share_of(const at::Tensor& flat) const { return flat.view({ranks_, -1}).select(0, rank_); }

// Channels-last, if it has four axes.
at::Tensor FlatParameters::view_of(const at::Tensor& flat, int index) const {
  const Shape& s = graph_->parameters[index].shape;
  const at::Tensor values = flat.narrow(0, offsets_[index], element_count(s));
  return s.size() == 4 ? values.view({s[0], s[2], s[3], s[1]}).permute({0, 3, 1, 2}) : values.view(s);
}

std::vector<at::Tensor> FlatParameters::owned() const {
  std::vector<at::Tensor> pieces;
  for (const Group& group : groups_) {
    if (!group.is_trained) continue;
    const int64_t size = group.own.numel();
    const int64_t most = group.own.is_cpu() ? kUpdatedPiece : size;
    for (int64_t first = 0; first < size; first += most) {
      const int64_t count = std::min(most, size - first);
      pieces.emplace_back(group.own.narrow(0, first, count).variable_data()).mutable_grad() =
          group.own_gradient.narrow(0, first, count);
    }
  }
  return pieces;
}

std::vector<StatePiece> FlatParameters::state_pieces(const std::vector<std::vector<at::Tensor>>& slots) const {
  std::vector<StatePiece> pieces;
  // Where the group's first tensor is among owned().
  int64_t base = 0;
  for (const Group& group : groups_) {
    if (!group.is_trained) continue;
    const int64_t size = group.own.numel();
    const int64_t most = group.own.is_cpu() ? kUpdatedPiece : size;
    for (const int index : group.parameters) {
      const Shape& shape = graph_->parameters[index].shape;
      // These count from the start of this rank's share.
      const int64_t start = offsets_[index] - rank_ * size;
      const int64_t begin = std::max<int64_t>(start, 0);
      const int64_t end = std::min(start + element_count(shape), size);
      if (end <= begin) continue;
      StatePiece piece{index, std::nullopt, begin - start, end - begin, shape.size() == 4, ranks_ > 1};
      pieces.push_back(piece_over(piece, {group.own.narrow(0, begin, end - begin)}));
      for (int slot = 0; slot < std::ssize(slots); ++slot) {
        std::vector<at::Tensor> segments;
        for (int64_t at = begin; at < end; at += segments.back().numel())
          segments.push_back(slots[slot][base + at / most].narrow(0, at % most, std::min(end - at, most - at % most)));
        piece.slot = slot;
        pieces.push_back(piece_over(piece, segments));
      }
    }
    base += (size + most - 1) / most;
  }
  return pieces;
}

void FlatParameters::begin_step(std::function<void(bool)> on_wait) {
  on_wait_ = std::move(on_wait);
  has_gradient_.assign(views_.size(), false);
  last_whole_ = {};
  for (Buffer& buffer : buffers_) {
    if (buffer.holder >= 0 && groups_[buffer.holder].is_trained) buffer.holder = -1;
  }
}

void FlatParameters::wait_for(const Work& work) const {
  on_wait_(true);
  work.wait();
  on_wait_(false);
}

void FlatParameters::prefetch(int block) {
  if (shard_ == Shard::kNone) return;
  for (const int number : read_by_[block]) {
    const Group& group = groups_[number];
    Buffer& buffer = buffers_[group.buffer];
    if (std::exchange(buffer.holder, number) == number) continue;
    const at::Tensor place = share_of(group.whole);
    if (place.data_ptr() != group.own.data_ptr()) place.copy_(group.own);
    if (peers_ != nullptr) buffer.arriving = peers_->all_gather_async(comm_buffer(group.whole));
  }
}

void FlatParameters::gather(int block) {
  prefetch(block);
  for (const int number : read_by_[block]) {
    if (const auto arriving = std::exchange(buffers_[groups_[number].buffer].arriving, {})) wait_for(*arriving);
  }
}

void FlatParameters::collect(int block) {
  // The group before the last has this one's buffer, and Gloo holds what it has received until it is waited for.
  if (shard_ != Shard::kNone) leave_reducing(1);
  for (const int number : read_by_[block]) {
    for (const int index : groups_[number].parameters) {
      at::Tensor& gradient = views_[index].mutable_grad();
      if (!gradient.defined()) continue;
      const at::Tensor sum = view_of(groups_[number].gradient, index);
      has_gradient_[index] ? sum.add_(gradient) : sum.copy_(gradient);
      has_gradient_[index] = true;
      gradient.reset();
    }
  }
}

void FlatParameters::reduce(int block) {
  for (const int number : read_by_[block]) {
    const Group& group = groups_[number];
    if (!group.is_trained || group.first_reader != block) continue;
    // What lies between the gradients may be left from another group.
    int64_t written = 0;
    const auto clear_until = [&](int64_t end) {
      if (end > written) group.gradient.narrow(0, written, end - written).zero_();
    };
    for (const int index : group.parameters) {
      if (!has_gradient_[index]) continue;
      clear_until(offsets_[index]);
      written = offsets_[index] + views_[index].numel();
    }
    clear_until(group.size);
    Work work;
    if (peers_ != nullptr) {
      const CommBuffer buffer = comm_buffer(group.gradient);
      work = shard_ == Shard::kNone ? peers_->all_reduce_async(buffer) : peers_->reduce_scatter_async(buffer);
    }
    reducing_.emplace_back(&group, std::move(work));
  }
}

void FlatParameters::leave_reducing(size_t most) {
  for (; reducing_.size() > most; reducing_.pop_front()) {
    const auto& [group, work] = reducing_.front();
    if (work.wait) wait_for(work);
    const at::Tensor sum = share_of(group->gradient);
    if (sum.data_ptr() != group->own_gradient.data_ptr()) group->own_gradient.copy_(sum);
  }
}

at::Tensor FlatParameters::whole_of(int index, at::Tensor Group::* member) const {
  if (group_of_[index] < 0) return {};
  const Group& group = groups_[group_of_[index]];
  const at::Tensor& own = group.*member;
  if (ranks_ == 1) return view_of(own, index);
  if (last_whole_.first != &own) {
    last_whole_ = {&own, at::empty({group.size}, own.options())};
    share_of(last_whole_.second).copy_(own);
    peers_->all_gather_async(comm_buffer(last_whole_.second)).wait();
  }
  return view_of(last_whole_.second, index);
}

}  // namespace gradmark::aten
