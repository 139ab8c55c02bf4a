#pragma once

#include "analysis/statistics/latency_series.h"
#include "serving/target.h"

namespace gradmark {

// Adds up the requests of one trial. It reads no clock.
class Tally {
 public:
  // It takes the limits from `serving`. The trial began at `origin`.
  Tally(const Case::Serving& serving, double origin);

  void add_send_lag(double seconds) { send_lag_.add(seconds); }
  // `arrival` is when the request was due, whenever it was sent.
  void add(const Request& request, double arrival, const Reply& reply);

  int64_t failed() const { return failed_; }
  // Of the two limits, the one that more requests missed. A request that failed has missed both.
  int64_t late() const { return failed_ + std::max(late_first_tokens_, slow_replies_); }
  const LatencySeries& first_token() const { return first_token_; }
  const LatencySeries& tpot() const { return tpot_; }
  const LatencySeries& send_lag() const { return send_lag_; }

  // Fills in the window, which lasted so long, and warns of what would mislead in its figures.
  void report(double seconds, Measurements& window) const;

 private:
  struct Answered {
    // From the origin.
    double arrival = 0;
    double end = 0;
    int64_t tokens = 0;
    bool is_within_limits = false;
  };

  // Equal parts of the window. Each request's worth is spread from its arrival to its end.
  std::vector<Step> slices(double seconds, int64_t (*worth)(const Answered&)) const;
  void report_latencies(Generation& generation) const;
  void report_goodput(double seconds, Generation& generation) const;
  void warn(Remarks& remarks) const;

  std::optional<double> ttft_limit_, tpot_limit_;
  double origin_;
  LatencySeries first_token_, inter_token_, tpot_, request_, send_lag_;
  std::vector<Answered> answered_;
  std::vector<RequestFailures> failures_;
  int64_t failed_ = 0, late_first_tokens_ = 0, slow_replies_ = 0;
  // Over the requests that succeeded.
  int64_t prompt_tokens_ = 0, new_tokens_ = 0, asked_prompt_tokens_ = 0, asked_new_tokens_ = 0;
  int64_t chunks_ = 0, unstreamed_ = 0, resent_ = 0;
  std::optional<int64_t> cached_tokens_;
};

// "3 rate_limited (HTTP 429: ...), 1 timeout (...)".
std::string failures_text(const std::vector<RequestFailures>& failures);

}  // namespace gradmark
