#include "serving/measure.h"

#include <fmt/format.h>

#include <cmath>

#include "analysis/statistics/rate_search.h"
#include "analysis/verdicts/token_limits.h"
#include "base/error.h"
#include "base/text/units.h"

namespace gradmark {
namespace {

constexpr double kUsualLoadSeconds = 30;
// The fewest that give a median, and a p99.
constexpr int64_t kRequestsForMedian = 5;
constexpr int64_t kRequestsForP99 = 300;
// A trial of a search lasts this long, and as long as this many requests would take one after another.
constexpr double kLeastSearchSeconds = 10;
constexpr double kLeastRequestTimes = 20;
constexpr int kMostProbingUsers = 4096;
constexpr int kProbingRounds = 3;
// More users must bring this much more, or the server is saturated.
constexpr double kLeastGain = 1.05;

class LoadedCase {
 public:
  LoadedCase(Target& target, const Case& settings, const Measurements& blank, const LoadProgress& progress)
      : generator_(target, settings, blank, progress),
        settings_(&settings),
        blank_(&blank),
        is_own_server_(!target.is_remote()) {}

  Measurements measure() {
    const Case::Serving& serving = settings_->serving;
    Remarks of_warmup;
    if (const int64_t count = settings_->length.warmup.value_or(2); count > 0) {
      const Generation warm = generator_.run({.users = 1, .requests = count}, "warming up").window.generation;
      const std::string failures = failures_text(warm.failures);
      if (warm.failed == count)
        throw Error("every request of the warm-up failed: " + failures, "check that the server takes these lengths");
      if (warm.failed > 0) of_warmup.notes.push_back("some requests of the warm-up failed: " + failures);
    }
    Measurements measured = serving.rate || serving.concurrency ? under_given_load() : search();
    measured.append(of_warmup);
    return measured;
  }

 private:
  std::optional<int64_t> given_requests() const {
    return settings_->length.requests ? settings_->length.requests : settings_->length.steps;
  }

  OfferedLoad at_rate(double rate, int64_t least_requests, double least_seconds) const {
    const std::optional<double>& duration = settings_->length.duration;
    const double count =
        duration ? rate * *duration : std::max(static_cast<double>(least_requests), rate * least_seconds);
    return {.rate = rate, .requests = given_requests().value_or(std::llround(std::ceil(std::min(count, 1e15))))};
  }

  OfferedLoad of_users(int users) const {
    if (const auto count = given_requests()) return {.users = users, .requests = *count};
    if (const auto& duration = settings_->length.duration) return {{}, users, users, *duration};
    return {{}, users, std::max<int64_t>(kRequestsForMedian, int64_t{2} * users), kUsualLoadSeconds};
  }

  Measurements under_given_load() {
    const Case::Serving& serving = settings_->serving;
    const OfferedLoad load = serving.rate ? at_rate(*serving.rate, kRequestsForMedian, kUsualLoadSeconds)
                                          : of_users(serving.concurrency.value_or(1));
    auto [summary, window, first_token_ms, tpot_ms, client_fault] = generator_.run(load, "measuring");
    window.serving.trials = {summary};
    if (summary.requests == 0) {
      window.reasons.push_back({"every request failed: " + failures_text(window.generation.failures),
                                "see the server's log, or lower the load"});
    } else if (client_fault) {
      window.reasons.push_back(*client_fault);
    }
    if (summary.fell_behind) {
      window.warnings.push_back({"the queue grew, so this rate is not sustained, and a longer trial would be slower",
                                 "lower --rate, or find the highest with --ttft-limit and --tpot-limit"});
    }
    if (load.users > load.requests) {
      window.warnings.push_back({fmt::format("only {} of the users sent a request", format_count(load.requests)),
                                 "raise --requests to several times --concurrency"});
    }
    return window;
  }

  // Doubles the users until that brings no more. No rate above what they then get can be sustained.
  double capacity_from(TrialOutcome stage) {
    double capacity = stage.summary.served_rate.value_or(0);
    for (int users = 2, flat = 0; flat < 2 && users <= kMostProbingUsers; users *= 2) {
      stage = generator_.run({.users = users, .requests = int64_t{kProbingRounds} * users},
                             fmt::format("trying {} users", users));
      const double rate = stage.summary.served_rate.value_or(0);
      flat = rate < kLeastGain * capacity ? flat + 1 : 0;
      capacity = std::max(capacity, rate);
      if (flat == 0 && stage.client_fault) ceiling_ = stage.client_fault;
      if (flat == 0 && users == kMostProbingUsers)
        ceiling_ = {fmt::format("{} users do not saturate the server", format_count(users)), "give --rate"};
      if (stage.client_fault || misses_limit(stage.tpot_ms, settings_->serving.tpot_limit)) break;
      // Its batch is then always full, so any further gain would be noise.
      if (is_own_server_ && users / 2 >= settings_->batch.value_or(kMostProbingUsers)) break;
    }
    return capacity;
  }

  Measurements search() {
    const Case::Serving& serving = settings_->serving;
    const TrialOutcome alone = generator_.run({.users = 1, .requests = kRequestsForMedian}, "trying one user");
    if (alone.summary.requests == 0)
      return give_up("every request fails: " + failures_text(alone.window.generation.failures));
    if (misses_limit(alone.first_token_ms, serving.ttft_limit))
      return give_up(
          fmt::format("one user alone has a TTFT of {}", format_seconds(alone.first_token_ms.value_or(0) / 1000)));
    if (misses_limit(alone.tpot_ms, serving.tpot_limit))
      return give_up(fmt::format("one user alone has a TPOT of {}", format_seconds(alone.tpot_ms.value_or(0) / 1000)));
    const double least_seconds =
        std::max(kLeastSearchSeconds, kLeastRequestTimes * alone.window.generation.request_mean_ms.value_or(0) / 1000);
    const double capacity = capacity_from(alone);

    std::optional<Measurements> best;
    std::vector<ServerTrial> trials;
    std::optional<Diagnostic> client_fault;
    for (RateSearch rates(capacity); const auto rate = rates.next();) {
      OfferedLoad load = at_rate(*rate, kRequestsForP99, least_seconds);
      load.stops_when_missed = true;
      TrialOutcome trial = generator_.run(load, fmt::format("trying {} requests/s", format_figure(*rate)));
      trials.push_back(trial.summary);
      rates.record(*rate, trial.summary.passed);
      client_fault = trial.client_fault;
      if (client_fault || trial.summary.passed) best = std::move(trial.window);
      if (client_fault) break;
    }
    if (!client_fault && std::ranges::all_of(trials, &ServerTrial::passed)) client_fault = ceiling_;
    if (!best) {
      best = give_up(fmt::format("{} even at {} requests/s", trial_outcome(trials.back(), limits_of(serving)),
                                 format_figure(trials.back().rate)));
    } else if (client_fault) {
      best->reasons.push_back(*client_fault);
    } else if (!best->latency_ms.p99) {
      best->warnings.push_back({"the trials had too few requests to give a p99, so the rate is rough",
                                "raise --requests or --duration, or drop them"});
    }
    best->serving.trials = std::move(trials);
    best->serving.capacity = capacity;
    return *best;
  }

  Measurements give_up(const std::string& cause) const {
    Measurements none = *blank_;
    none.reasons.push_back({fmt::format("no rate keeps {}: {}", limits_of(settings_->serving).text(), cause),
                            "raise the limits, or shorten the prompts"});
    return none;
  }

  LoadGenerator generator_;
  const Case* settings_;
  const Measurements* blank_;
  bool is_own_server_;
  // Why the server may have more capacity than was found.
  std::optional<Diagnostic> ceiling_;
};

}  // namespace

Measurements measure_under_load(Target& target, const Case& settings, const Measurements& blank,
                                const LoadProgress& progress) {
  return LoadedCase(target, settings, blank, progress).measure();
}

}  // namespace gradmark
