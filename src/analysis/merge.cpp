#include "analysis/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/verdicts/telemetry.h"
#include "base/contains.h"
#include "results/metrics.h"

namespace gradmark {
namespace {

using Results = std::vector<Result>;

std::optional<double> over_ranks(const Results& ranks, const Metric& metric) {
  std::optional<double> largest;
  std::map<std::string, double> by_owner;
  for (const Result& rank : ranks) {
    const std::optional<double> value = metric.field.get(rank);
    largest = std::max(largest, value);
    if (metric.merge == Merge::kMax) continue;
    if (!value) return std::nullopt;
    const bool is_shared = metric.merge == Merge::kSumOfHosts || metric.merge == Merge::kSumOfBoards;
    std::string owner = is_shared ? rank.machine.host : std::to_string(by_owner.size());
    if (const auto& gpu = rank.ranks.front().gpu; gpu && metric.merge == Merge::kSumOfBoards) owner = gpu->board_uuid;
    by_owner.emplace(owner, *value);
  }
  if (metric.merge == Merge::kMax) return largest;
  double total = 0;
  for (const auto& [owner, value] : by_owner) total += value;
  return metric.merge == Merge::kMean ? total / static_cast<double>(ranks.size()) : total;
}

std::string& text_in(std::string& text) { return text; }
std::string& text_in(Diagnostic& diagnostic) { return diagnostic.cause; }
std::string& text_in(HealthFinding& finding) { return finding.text.cause; }

// What all ranks say is kept once; the rest is marked with the first rank that says it.
template <class Text>
std::vector<Text> merge_texts(const Results& ranks, std::vector<Text> Remarks::* member) {
  std::vector<Text> seen;
  std::vector<Text> merged;
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    for (const Text& text : ranks[rank].*member) {
      if (contains(seen, text)) continue;
      seen.push_back(text);
      merged.push_back(text);
      if (!std::ranges::all_of(ranks, [&](const Result& other) { return contains(other.*member, text); }))
        text_in(merged.back()).insert(0, fmt::format("rank {} on {}: ", rank, ranks[rank].machine.host));
    }
  }
  return merged;
}

void merge_storage(Result& job, const Results& ranks) {
  Storage& storage = job.storage;

  if (storage.bytes_from_device && storage.network && !storage.requests) {
    // The NFS client counts for its whole machine.
    std::map<std::string, int64_t> by_host;
    for (const Result& rank : ranks) {
      by_host[rank.machine.host] = std::max(by_host[rank.machine.host], rank.storage.bytes_from_device.value_or(0));
    }
    storage.bytes_from_device = 0;
    for (const auto& [host, bytes] : by_host) *storage.bytes_from_device += bytes;
  }
  if (storage.cold_proof && !storage.bytes_from_device) storage.cold_proof = ColdProof::kNone;
}

}  // namespace

Result merge_ranks(const Results& ranks) {
  Result job = ranks.front();
  job.reasons = merge_texts(ranks, &Result::reasons);
  job.errors = merge_texts(ranks, &Result::errors);
  job.warnings = merge_texts(ranks, &Result::warnings);
  job.notes = merge_texts(ranks, &Result::notes);
  job.health = merge_texts(ranks, &Result::health);
  job.health_findings = merge_texts(ranks, &Result::health_findings);
  job.ranks.clear();
  for (const Result& rank : ranks) job.ranks.insert(job.ranks.end(), rank.ranks.begin(), rank.ranks.end());

  int64_t samples = 0;
  for (const RankFacts& rank : job.ranks) {
    samples += rank.samples;
    job.seconds = std::max(job.seconds.value_or(0), rank.seconds);
  }
  job.samples = samples;
  for (const auto member : {&Accuracy::top1, &Accuracy::top5}) {
    double correct = 0;
    for (const Result& rank : ranks) {
      correct += (rank.accuracy.*member).value_or(0) * static_cast<double>(rank.ranks.front().samples);
    }
    if (job.accuracy.*member && !job.settings.training.until_accuracy)
      job.accuracy.*member = correct / static_cast<double>(samples);
  }
  for (const Result& rank : std::span(ranks).subspan(1)) append_telemetry(job.telemetry, rank.telemetry);
  for (const Metric& metric : metrics()) {
    if (metric.merge != Merge::kRankZero && metric.merge != Merge::kDerived)
      metric.field.set(job, over_ranks(ranks, metric));
  }
  merge_storage(job, ranks);
  return job;
}

}  // namespace gradmark
