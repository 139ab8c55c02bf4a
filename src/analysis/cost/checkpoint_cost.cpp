#include "analysis/cost/checkpoint_cost.h"

#include <algorithm>

#include "analysis/cost/cost.h"

namespace gradmark {

std::optional<Interruptions> interruptions_for(const StatedInterruptions& stated, const Result& result) {
  const CheckpointFacts& facts = result.checkpoint;
  if (!facts.write_seconds) return std::nullopt;
  const double stall = facts.stall_seconds.value_or(*facts.write_seconds);
  // Training that restored nothing has only shown how long it takes to write.
  const double reading = facts.read_seconds.value_or(*facts.write_seconds);
  return Interruptions{stated.per_hour, stated.checkpoint_hours.value_or(0),
                       stated.restart_hours.value_or(reading / 3600), stall / 3600,
                       std::max(0.0, *facts.write_seconds - stall) / 3600};
}

int machines_in_job(const Result& result) {
  const Case& settings = result.settings;
  if (settings.mode != Mode::kCheckpoint) return machines_of(result);
  return std::max(machines_of(result), (settings.checkpoints.job_ranks.value_or(settings.ranks.value_or(1)) + 7) / 8);
}

}  // namespace gradmark
