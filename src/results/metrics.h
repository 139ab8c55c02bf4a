#pragma once

#include "results/result.h"

namespace gradmark {

enum class Unit : uint8_t {
  kNumber,
  kSeconds,
  kMilliseconds,
  kBytes,
  kBytesPerSecond,
  kMegabytesPerSecond,
  kFlopsPerSecond,
  kShare,
  kPercent,
  kRatio,
  kWatts,
  kMegahertz,
  kCelsius,
  kMoney
};

constexpr auto names_of(Unit /*tag*/) {
  return std::array{"",           "s", "ms",    "bytes", "bytes/s", "MB/s", "FLOP/s",
                    "share of 1", "%", "ratio", "W",     "MHz",     "°C",   "money"};
}

enum class Better : uint8_t { kNeither, kHigher, kLower };

constexpr auto names_of(Better /*tag*/) { return std::array{"", "higher", "lower"}; }

// How a job's value follows from its ranks'. A sum or a mean is unknown if any rank's value is.
enum class Merge : uint8_t { kRankZero, kSum, kMean, kMax, kSumOfHosts, kSumOfBoards, kDerived };

constexpr auto names_of(Merge /*tag*/) {
  return std::array{
      "rank 0's", "sum", "mean", "largest", "sum over hosts", "sum over GPU boards", "worked out for the job"};
}

// The report's table that shows it. Those of kElsewhere have sections of their own.
enum class Topic : uint8_t { kElsewhere, kLatency, kGeneration, kCompute, kStorage, kExchange, kRequests, kBatching };

constexpr auto names_of(Topic /*tag*/) {
  return std::array{"", "latency", "generation", "compute", "storage", "exchange", "requests", "batching"};
}

enum MetricTrait : uint8_t {
  // An invalid result loses it.
  kWithdrawn = 1,
  // A sweep's table has a column for it.
  kColumn = 2,
  // It gets no line of its own in a summary, where a sentence covers it or it is too fine a point.
  kNoLine = 4,
};

// A number of Result, whatever its type.
struct MetricField {
  // Its path in a result file, such as "memory.peak_bytes".
  std::string key;
  bool is_whole = false;
  std::function<std::optional<double>(const Result&)> get;
  std::function<void(Result&, std::optional<double>)> set;
  // To and from the object that holds it.
  std::function<Json(const Result&)> write;
  std::function<void(Result&, const Json& object, const char* name)> read;
  std::vector<std::string> path = split(key, '.');
};

struct Metric {
  MetricField field;
  // Those that differ only in a last word of "mean" or "p50" and the like share a line of a summary.
  std::string label;
  Unit unit = Unit::kNumber;
  Better better = Better::kNeither;
  Merge merge = Merge::kRankZero;
  Topic topic = Topic::kElsewhere;
  unsigned traits = 0;

  bool has(MetricTrait trait) const { return (traits & trait) != 0; }
};

// Every single number of a result, apart from its throughput. Files, merging, summaries, tables and the schema follow
// it.
const std::vector<Metric>& metrics();
// Throws Error if there is none.
const Metric& metric_at(std::string_view key);

}  // namespace gradmark
