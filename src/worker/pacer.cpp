#include "worker/pacer.h"

#include <algorithm>

namespace gradmark {
namespace {

constexpr const char* kStopKey = "stop";

// Positions among the numbers that are summed. Each rank's last wait follows them.
enum Position : uint8_t { kWish, kFaults, kOutOfData, kWaits };

}  // namespace

Pacer::Pacer(const Case& settings, int rank, MeteredCollectives* peers, Uplink& uplink)
    : rank_(rank),
      follows_rank_0_(settings.ranks > 1 && !settings.steps && !settings.epochs),
      peers_(peers),
      uplink_(&uplink),
      numbers_(kWaits + settings.ranks.value_or(1)) {}

bool Pacer::warm_up_is_over(bool is_warm, bool has_fault) {
  if (peers_ == nullptr) return is_warm || has_fault;
  return agree(*peers_, is_warm ? std::optional(StopReason::kSteps) : std::nullopt, has_fault).has_value();
}

void Pacer::restart() {
  if (peers_ != nullptr) peers_->take_wait();
  last_wait_ = own_wait_ = exposed_wait_ = 0;
}

std::optional<StopReason> Pacer::window_is_over(std::optional<StopReason> own, bool has_fault) {
  if (peers_ != nullptr) return agree(*peers_, own, has_fault);
  if (has_fault) own = StopReason::kFault;
  if (!follows_rank_0_) return own;
  if (rank_ == 0) {
    if (own) uplink_->set(kStopKey, name_of(*own));
    return own;
  }
  if (has_fault) return own;
  const auto told = uplink_->peek(kStopKey);
  return told ? std::optional(parse_name<StopReason>("reason", *told)) : std::nullopt;
}

std::optional<StopReason> Pacer::agree(MeteredCollectives& peers, std::optional<StopReason> own, bool has_fault) {
  std::ranges::fill(numbers_, 0);
  if (own == StopReason::kEpochs) {
    numbers_[kOutOfData] = 1;
  } else if (own && rank_ == 0) {
    numbers_[kWish] = 1 + static_cast<int>(*own);
  }
  numbers_[kFaults] = has_fault ? 1 : 0;
  numbers_[kWaits + rank_] = last_wait_;
  peers.sum_on_host(numbers_);
  // The slowest rank of a step waits for the network alone; the others wait for it as well.
  exposed_wait_ += *std::min_element(numbers_.begin() + kWaits, numbers_.end());
  if (numbers_[kFaults] > 0) return StopReason::kFault;
  if (numbers_[kOutOfData] == peers.ranks()) return StopReason::kEpochs;
  return numbers_[kWish] > 0 ? std::optional(static_cast<StopReason>(static_cast<int>(numbers_[kWish]) - 1))
                             : std::nullopt;
}

}  // namespace gradmark
