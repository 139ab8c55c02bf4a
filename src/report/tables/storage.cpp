#include "report/tables/storage.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/verdicts/storage_evidence.h"
#include "base/text/units.h"

namespace gradmark {
namespace {

const Result* trial_with(int ranks, const Result& last, const std::vector<const Result*>& results) {
  const auto found = std::ranges::find_if(results, [&](const Result* one) {
    return one->settings.searches_ranks && one->settings.ranks == ranks && one->run == last.run &&
           one->requested == last.requested && one->settings.repeat == last.settings.repeat && one->throughput;
  });
  return found == results.end() ? nullptr : *found;
}

// A read that waits for a core looks like one that waits for the storage.
bool has_busy_cores(const Result& result) {
  const int64_t here = std::ranges::count(result.ranks, result.machine.host, &RankFacts::host);
  const double used = result.telemetry.cpu_percent.value_or(0) / 100 * result.settings.threads.value_or(1);
  return used * static_cast<double>(here) >= 0.8 * result.machine.cores.value_or(INT32_MAX);
}

std::string sizing_text(const Result& last, int most, const std::vector<const Result*>& results) {
  const auto named = last.requested.find("emulate");
  const std::string kind = named != last.requested.end() && !parse_number<double>(named->second)
                               ? named->second
                               : format_figure(last.settings.emulate.value_or(0)) + " images/s";
  const bool found_limit = last.emulation.found_limit.value_or(false);
  std::string text = most == 0 ? fmt::format("the input cannot keep even one accelerator ({}) 90% busy", kind)
                               : fmt::format("the input keeps {}{} ({}) at least 90% busy",
                                             found_limit ? "" : "at least ", format_count(most, "accelerator"), kind);
  const Result* best = trial_with(most, last, results);
  if (best != nullptr) {
    text += fmt::format(", at {} images/s and {}/s", format_figure(best->throughput.value_or(Throughput()).value),
                        format_bytes(1e6 * best->storage.read_mb_per_second.value_or(0)));
  }
  if (!found_limit) text += "; the search ended before it found a limit, so launch it on more ranks or nodes";
  if (const Result* beyond = found_limit ? trial_with(most + 1, last, results) : nullptr) {
    const auto& limit = beyond->bottleneck.kind;
    text += fmt::format("; {} {} {:.1f}% busy, limited by {}", most + 1, most == 0 ? "is" : "are",
                        100 * beyond->emulation.accelerator_utilization.value_or(0),
                        limit == BottleneckKind::kStorage && !has_busy_cores(*beyond)
                            ? "the storage"
                            : "this client, so more nodes may get more");
  }
  if (const auto why = best != nullptr ? why_storage_untested(*best) : std::nullopt)
    text += "; this does not test the storage, since " + *why;
  return text;
}

}  // namespace

std::string checkpoint_text(const Result& result) {
  const CheckpointFacts& facts = result.checkpoint;
  if (!facts.write_seconds) return "";
  std::string text =
      fmt::format("{} of {} to {}, durable after {} ({}/s)", format_count(facts.count.value_or(0)),
                  format_bytes(static_cast<double>(facts.bytes.value_or(0))), facts.file_system.value_or("storage"),
                  format_seconds(*facts.write_seconds), format_bytes(facts.write_bytes_per_second.value_or(0)));
  if (facts.stall_seconds) {
    text += fmt::format("; each stalls training for {}, and {} of the throughput is lost",
                        format_seconds(*facts.stall_seconds), format_percent(facts.throughput_lost.value_or(0)));
  }
  if (const auto& ranks = result.settings.checkpoints.job_ranks)
    text += fmt::format("; one host's share of {} on {} ranks",
                        format_bytes(static_cast<double>(facts.job_bytes.value_or(0))), *ranks);
  return text;
}

std::string read_back_text(const Result& result) {
  const CheckpointFacts& facts = result.checkpoint;
  if (!facts.read_seconds) return "";
  const char* if_proven = facts.cold_proof == ColdProof::kDevice ? "cold from the device" : "from the server";
  return fmt::format("{}{} ({}/s), {}, with every checksum right",
                     facts.restored_step ? fmt::format("step {} in ", format_count(*facts.restored_step)) : "",
                     format_seconds(*facts.read_seconds), format_bytes(facts.read_bytes_per_second.value_or(0)),
                     facts.cold_proof == ColdProof::kNone ? "not proven cold" : if_proven);
}

std::vector<Sizing> sizings_in(const std::vector<const Result*>& results) {
  std::vector<Sizing> sizings;
  for (const Result* result : results) {
    if (const auto& most = result->emulation.most_ranks)
      sizings.push_back({result, sizing_text(*result, *most, results)});
  }
  return sizings;
}

}  // namespace gradmark
