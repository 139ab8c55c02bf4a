#include "analysis/verdicts/checkpoints.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"

namespace gradmark {

void conclude_checkpoints(Result& result) {
  CheckpointFacts& facts = result.checkpoint;
  const auto bytes = static_cast<double>(facts.bytes.value_or(0));
  if (facts.write_seconds) facts.write_bytes_per_second = bytes / *facts.write_seconds;
  if (facts.read_seconds) facts.read_bytes_per_second = bytes / *facts.read_seconds;
  if (auto& compute = result.time_share.compute; compute && facts.stall_seconds) {
    const double stalled = *facts.stall_seconds * static_cast<double>(facts.count.value_or(0));
    compute = std::max(0.0, *compute - stalled / result.seconds.value_or(1));
  }
}

std::optional<Bottleneck> checkpoint_bottleneck(const Result& result) {
  const CheckpointFacts& facts = result.checkpoint;
  const double lost = facts.throughput_lost.value_or(0);
  if (lost <= std::max({0.1, result.time_share.input.value_or(0), result.time_share.communication.value_or(0)}))
    return std::nullopt;
  return Bottleneck{
      BottleneckKind::kStorage,
      fmt::format("checkpoints cost {} of the throughput; each stops training for {}, and is durable after {}",
                  format_percent(lost), format_seconds(facts.stall_seconds.value_or(0)),
                  format_seconds(facts.write_seconds.value_or(0))),
      result.settings.checkpoints.async ? "raise --checkpoint-steps, or write to faster storage"
                                        : "add --checkpoint-async, or raise --checkpoint-steps"};
}

}  // namespace gradmark
