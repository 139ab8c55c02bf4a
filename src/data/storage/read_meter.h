#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/math/percentiles.h"
#include "data/storage/request_meter.h"

namespace gradmark {

// Times the read calls of any number of threads.
class ReadMeter {
 public:
  struct Interval {
    // Its end, in seconds from the start.
    double at = 0;
    double bytes_per_second = 0;
    std::optional<double> p50_ms;
    std::optional<double> p99_ms;
  };

  struct Reading {
    int64_t bytes = 0;
    // The same, but a file that several ranks read counts in part: its bytes need leave the storage only once.
    double own_bytes = 0;
    // Spent inside the calls, over all threads.
    double seconds = 0;
    Percentiles latencies;
    // A second each at first, and longer as the run goes on, so that there are never many.
    std::vector<Interval> intervals;
  };

  void add(int64_t bytes, double seconds, double own_share);
  void restart();
  Reading reading() const;

  // What the reads asked of an object store. restart() restarts it too.
  RequestMeter& requests() { return requests_; }

 private:
  Interval open_interval(double time) const;

  mutable std::mutex mutex_;
  double start_ = now();
  Reading total_;
  int64_t interval_bytes_ = 0;
  Percentiles interval_latencies_;
  RequestMeter requests_;
};

}  // namespace gradmark
