#include "serving/load_generator.h"

#include <fmt/format.h>

#include <cmath>
#include <ctime>
#include <numeric>
#include <queue>
#include <unordered_map>

#include "analysis/statistics/interval.h"
#include "analysis/statistics/rate_search.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text/units.h"

namespace gradmark {
namespace {

// A client that opened all its connections at once would be late with most of them.
constexpr double kSecondsBetweenUsers = 1e-3;
constexpr size_t kMostUnanswered = 200'000;
// The longest that the client waits at a time, so that it notices when it has been held up.
constexpr double kLongestPoll = 0.01;
// The client has not kept up beyond any of these. Its lag may also be this share of the median TTFT.
constexpr double kMostLagSeconds = 0.02;
constexpr double kMostLagShare = 0.1;
constexpr double kMostStalledShare = 0.05;
constexpr double kMostClientCpu = 0.9;

double thread_cpu_seconds() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// When requests are due.
class SendSchedule {
 public:
  SendSchedule(const OfferedLoad& load, uint64_t seed, double origin) : load_(load), origin_(origin) {
    if (load.rate) arrivals_.emplace(load.requests, *load.rate, Random{seed});
    for (int user = 0; user < load.users.value_or(0); ++user) idle_users_.push(origin + user * kSecondsBetweenUsers);
  }

  // Infinite if none is waiting to be sent.
  double next() const {
    if (is_stopped_) return INFINITY;
    if (arrivals_) return origin_ + arrivals_->next();
    const bool has_more =
        !idle_users_.empty() && (sent_ < load_.requests || idle_users_.top() < origin_ + load_.seconds);
    return has_more ? idle_users_.top() : INFINITY;
  }

  // Returns its place in the trial.
  int64_t take() {
    if (arrivals_) {
      arrivals_->take();
    } else {
      idle_users_.pop();
    }
    return sent_++;
  }

  void on_answer(double time) {
    if (load_.users) idle_users_.push(time);
  }
  void stop() { is_stopped_ = true; }
  int64_t sent() const { return sent_; }
  double share(double time) const {
    const double of_requests = static_cast<double>(sent_) / static_cast<double>(load_.requests);
    return std::min({1.0, of_requests, load_.seconds > 0 ? (time - origin_) / load_.seconds : 1});
  }

 private:
  OfferedLoad load_;
  double origin_;
  std::optional<Arrivals> arrivals_;
  std::priority_queue<double, std::vector<double>, std::greater<>> idle_users_;
  int64_t sent_ = 0;
  bool is_stopped_ = false;
};

std::optional<Diagnostic> client_fault_in(const Tally& tally, double cpu_share, double stalled_share) {
  const double lag = tally.send_lag().rough(0.99).value_or(0) / 1000;
  std::string cause;
  if (lag > std::max(kMostLagSeconds, kMostLagShare * tally.first_token().rough(0.5).value_or(0) / 1000)) {
    cause = fmt::format("it sent requests {} late at p99", format_seconds(lag));
  } else if (stalled_share > kMostStalledShare) {
    cause = fmt::format("it was held up for {} of the time", format_percent(stalled_share));
  } else if (cpu_share > kMostClientCpu) {
    cause = fmt::format("it used {} of its core", format_percent(cpu_share));
  } else {
    return std::nullopt;
  }
  return Diagnostic{"the client could not keep up: " + cause,
                    "give gradmark an idle core of its own, or lower --rate or --concurrency"};
}

std::vector<MetricInterval> trial_intervals(const Tally& tally, const Measurements& window, double tokens_per_second) {
  std::vector<MetricInterval> intervals;
  if (const auto margin = throughput_margin(window.steps))
    intervals.push_back({"tokens_per_second", tokens_per_second / (1 + *margin), tokens_per_second * (1 + *margin)});
  const auto add = [&](const char* key, const LatencySeries& series) {
    if (const auto [low, high] = series.interval(0.99); low || high) intervals.push_back({key, low, high});
  };
  add("first_token_p99_ms", tally.first_token());
  add("tpot_p99_ms", tally.tpot());
  return intervals;
}

}  // namespace

bool has_queue_grown(const std::vector<int>& backlogs) {
  const int64_t quarter = std::ssize(backlogs) / 4;
  if (quarter == 0) return false;
  const auto mean_from = [&](auto first) {
    return std::accumulate(first, first + quarter, 0.0) / static_cast<double>(quarter);
  };
  // The first quarter fills the server. Chance alone moves a count by about its root.
  const double early = mean_from(backlogs.begin() + quarter);
  return mean_from(backlogs.end() - quarter) - early >
         static_cast<double>(backlogs.size()) / 50 + 3 * std::sqrt(early + 1);
}

LoadGenerator::LoadGenerator(Target& target, Case settings, Measurements blank, LoadProgress progress)
    : target_(&target), settings_(std::move(settings)), blank_(std::move(blank)), progress_(std::move(progress)) {}

Request LoadGenerator::request_at(int64_t index) {
  Random random{settings_.seed, static_cast<uint64_t>(index)};
  const auto length = [&](const std::optional<int>& least, int most) {
    return most - random.below(most - least.value_or(most) + 1);
  };
  const Case::Serving& serving = settings_.serving;
  return {next_id_++, index, length(serving.least_prompt_tokens, serving.prompt_tokens.value_or(0)),
          length(serving.least_new_tokens, serving.new_tokens.value_or(1))};
}

TrialOutcome LoadGenerator::run(const OfferedLoad& load, const std::string& phase) {
  TrialOutcome outcome{.window = blank_};
  ServerTrial& summary = outcome.summary;
  std::unordered_map<int64_t, std::pair<Request, double>> unanswered;
  std::vector<int> backlogs;
  double stalled = 0;
  progress_(phase, 0);
  target_->open_window();
  const double cpu_before = thread_cpu_seconds();
  const double origin = now();
  Tally tally(settings_.serving, origin);
  SendSchedule schedule(load, settings_.seed, origin);
  for (double time = origin; !unanswered.empty() || schedule.next() < INFINITY;) {
    while (schedule.next() <= time) {
      const double due = schedule.next();
      if (unanswered.size() == kMostUnanswered)
        throw InvalidRun(format_count(kMostUnanswered, "request") + " are unanswered at once", "lower --rate");
      const Request request = request_at(schedule.take());
      if (load.rate) backlogs.push_back(static_cast<int>(unanswered.size()));
      unanswered[request.id] = {request, due};
      target_->send(request);
      if (target_->is_remote()) tally.add_send_lag(now() - due);
    }
    progress_(phase, schedule.share(time));
    const std::vector<Reply> replies = target_->poll(std::min(schedule.next(), time + kLongestPoll));
    const double turn = now() - time;
    if (turn > kLongestPoll + kMostLagSeconds) stalled += turn - kLongestPoll;
    time += turn;
    for (const Reply& reply : replies) {
      const auto [request, arrival] = unanswered.extract(reply.id).mapped();
      tally.add(request, arrival, reply);
      schedule.on_answer(time);
    }
    if (load.stops_when_missed && tally.late() > load.requests / 100 && schedule.sent() < load.requests) {
      summary.cut_short = true;
      schedule.stop();
    }
  }
  const double seconds = now() - origin;
  const double cpu_share = (thread_cpu_seconds() - cpu_before) / seconds;

  Measurements& window = outcome.window;
  target_->close_window(window);
  tally.report(seconds, window);
  if (target_->is_remote()) {
    window.generation.client_cpu_share = cpu_share;
    outcome.client_fault = client_fault_in(tally, cpu_share, stalled / seconds);
  }
  outcome.first_token_ms = tally.first_token().rough(0.5);
  outcome.tpot_ms = tally.tpot().rough(0.5);
  summary.rate = load.rate.value_or(static_cast<double>(schedule.sent()) / seconds);
  summary.concurrency = load.users;
  summary.requests = schedule.sent() - tally.failed();
  summary.failed = tally.failed();
  summary.served_rate = window.serving.rate;
  summary.tokens_per_second = static_cast<double>(window.generation.new_tokens.value_or(0)) / seconds;
  summary.p99_ms = window.latency_ms.p99;
  summary.first_token_p99_ms = tally.first_token().rough(0.99);
  summary.tpot_p99_ms = tally.tpot().rough(0.99);
  summary.intervals = trial_intervals(tally, window, *summary.tokens_per_second);
  summary.fell_behind = !summary.cut_short && has_queue_grown(backlogs);
  summary.passed = tally.late() <= schedule.sent() / 100 && !summary.fell_behind;
  return outcome;
}

}  // namespace gradmark
