#include "serving/tally.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/statistics/interval.h"
#include "base/text/units.h"
#include "results/step_log.h"

namespace gradmark {
namespace {

constexpr size_t kMostSlices = 20;
// Lengths that are off by more than this share are another workload.
constexpr double kLengthTolerance = 0.1;

double ratio_of(int64_t part, int64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

}  // namespace

Tally::Tally(const Case::Serving& serving, double origin)
    : ttft_limit_(serving.ttft_limit), tpot_limit_(serving.tpot_limit), origin_(origin) {}

void Tally::add(const Request& request, double arrival, const Reply& reply) {
  resent_ += reply.was_resent ? 1 : 0;
  if (reply.failure) {
    ++failed_;
    auto alike = std::ranges::find(failures_, reply.failure->cause, &RequestFailures::cause);
    if (alike == failures_.end()) alike = failures_.insert(alike, {reply.failure->cause, 0, reply.failure->detail});
    ++alike->count;
    return;
  }
  const double first = reply.chunks.front();
  const double last = reply.chunks.back();
  first_token_.add(first - arrival);
  request_.add(last - arrival);
  for (size_t i = 1; i < reply.chunks.size(); ++i) inter_token_.add(reply.chunks[i] - reply.chunks[i - 1]);
  const bool is_late = first - arrival > ttft_limit_.value_or(INFINITY);
  bool is_slow = false;
  if (const int64_t later = reply.new_tokens - reply.tokens_in_first_chunk; later > 0 && last > first) {
    const double each = (last - first) / static_cast<double>(later);
    tpot_.add(each);
    is_slow = each > tpot_limit_.value_or(INFINITY);
  } else if (reply.new_tokens > 1) {
    // It has no TPOT, so all of its time must fit into the limit.
    ++unstreamed_;
    is_slow = last - arrival >
              ttft_limit_.value_or(0) + tpot_limit_.value_or(INFINITY) * static_cast<double>(reply.new_tokens - 1);
  }
  late_first_tokens_ += is_late ? 1 : 0;
  slow_replies_ += is_slow ? 1 : 0;
  answered_.push_back({arrival - origin_, last - origin_, reply.new_tokens, !is_late && !is_slow});
  prompt_tokens_ += reply.prompt_tokens;
  new_tokens_ += reply.new_tokens;
  asked_prompt_tokens_ += request.prompt_tokens;
  asked_new_tokens_ += request.new_tokens;
  chunks_ += std::ssize(reply.chunks);
  if (reply.cached_tokens) cached_tokens_ = cached_tokens_.value_or(0) + *reply.cached_tokens;
}

std::vector<Step> Tally::slices(double seconds, int64_t (*worth)(const Answered&)) const {
  const size_t count = std::min(kMostSlices, answered_.size());
  const double length = seconds / static_cast<double>(count);
  std::vector<Step> steps;
  int64_t before = 0;
  for (size_t i = 1; i <= count; ++i) {
    const double end = length * static_cast<double>(i);
    double done = 0;
    for (const Answered& one : answered_) {
      const bool is_over = i == count || end >= one.end;
      done += static_cast<double>(worth(one)) *
              (is_over ? 1 : std::max(0.0, (end - one.arrival) / (one.end - one.arrival)));
    }
    steps.push_back({.at = end - length, .seconds = length, .samples = std::llround(done) - before});
    before += steps.back().samples;
  }
  return steps;
}

void Tally::report_latencies(Generation& generation) const {
  const auto report = [&](const char* key, const LatencySeries& series, std::optional<double>& mean, Latencies& all) {
    mean = series.mean();
    all = latencies_of(series.percentiles());
    for (const int percent : {50, 90, 95, 99}) {
      if (const auto [low, high] = series.interval(percent / 100.0); low || high)
        generation.intervals.push_back({fmt::format("generation.{}.p{}", key, percent), low, high});
    }
  };
  report("first_token_ms", first_token_, generation.first_token_mean_ms, generation.first_token_ms);
  report("tpot_ms", tpot_, generation.tpot_mean_ms, generation.tpot_ms);
  report("inter_token_ms", inter_token_, generation.inter_token_mean_ms, generation.inter_token_ms);
  report("request_ms", request_, generation.request_mean_ms, generation.request_ms);
  generation.send_lag_ms = latencies_of(send_lag_.percentiles());
}

void Tally::report_goodput(double seconds, Generation& generation) const {
  if (!ttft_limit_ && !tpot_limit_) return;
  const double goodput = static_cast<double>(std::ranges::count_if(answered_, &Answered::is_within_limits)) / seconds;
  generation.goodput = goodput;
  // In thousandths, since a slice holds whole numbers.
  const auto margin = throughput_margin(
      slices(seconds, [](const Answered& one) -> int64_t { return one.is_within_limits ? 1000 : 0; }));
  if (margin) generation.intervals.push_back({"generation.goodput", goodput / (1 + *margin), goodput * (1 + *margin)});
}

void Tally::report(double seconds, Measurements& window) const {
  Generation& generation = window.generation;
  generation.requests = std::ssize(answered_) + failed_;
  generation.failed = failed_;
  generation.failures = failures_;
  generation.prompt_tokens = prompt_tokens_;
  generation.new_tokens = new_tokens_;
  generation.cached_tokens = cached_tokens_;
  if (send_lag_.mean()) generation.resent = resent_;
  if (answered_.empty()) return;
  StepLog log;
  for (const Step& slice : slices(seconds, [](const Answered& one) { return one.tokens; })) log.add(slice);
  record_steps(log, window);
  window.window.steps.reset();
  window.latency_ms = latencies_of(request_.percentiles());
  window.serving.rate = static_cast<double>(answered_.size()) / seconds;
  report_latencies(generation);
  report_goodput(seconds, generation);
  warn(window);
}

void Tally::warn(Remarks& remarks) const {
  const int64_t count = std::ssize(answered_);
  const auto each = [&](int64_t tokens) { return format_figure(ratio_of(tokens, count)); };
  if (failed_ > 0) {
    remarks.warnings.push_back(
        {fmt::format("{} of {} failed, and are left out of the throughput and latency: {}", format_count(failed_),
                     format_count(count + failed_, "request"), failures_text(failures_)),
         "lower the load, or see the server's log"});
  }
  if (cached_tokens_ > 0) {
    remarks.warnings.push_back(
        {fmt::format("the server had {} of each prompt's {} tokens in its prefix cache, which shortens TTFT",
                     each(cached_tokens_.value_or(0)), each(prompt_tokens_)),
         "unless that is meant, turn its prefix cache off"});
  }
  if (std::abs(ratio_of(new_tokens_, asked_new_tokens_) - 1) > kLengthTolerance) {
    remarks.warnings.push_back({fmt::format("replies had {} tokens on average, where {} were asked for",
                                            each(new_tokens_), each(asked_new_tokens_)),
                                "compare this only with results whose replies were as long"});
  }
  if (asked_prompt_tokens_ > 0 && std::abs(ratio_of(prompt_tokens_, asked_prompt_tokens_) - 1) > kLengthTolerance) {
    remarks.warnings.push_back({fmt::format("prompts had {} tokens on average, where {} were asked for",
                                            each(prompt_tokens_), each(asked_prompt_tokens_)),
                                "a chat template adds some, which --api completions avoids"});
  }
  if (unstreamed_ > 0) {
    remarks.warnings.push_back(
        {fmt::format("{} of {} replies came all at once, so they have no TPOT, and their TTFT is their whole time",
                     format_count(unstreamed_), format_count(count)),
         "turn off buffering in any proxy before the server"});
  } else if (ratio_of(new_tokens_, chunks_) > 1 + kLengthTolerance) {
    remarks.notes.push_back(fmt::format("a chunk held {} tokens on average, and ITL is the time between chunks",
                                        format_figure(ratio_of(new_tokens_, chunks_))));
  }
  if (resent_ > 0) {
    remarks.notes.push_back(
        fmt::format("{} went again because the server closed a kept connection; their times include both tries",
                    format_count(resent_, "request")));
  }
}

std::string failures_text(const std::vector<RequestFailures>& failures) {
  std::vector<std::string> parts;
  parts.reserve(failures.size());
  for (const RequestFailures& alike : failures)
    parts.push_back(fmt::format("{} {} ({})", format_count(alike.count), alike.cause, alike.example));
  return join(parts, ", ");
}

}  // namespace gradmark
