#include "data/storage/read_meter.h"

#include <algorithm>

namespace gradmark {
namespace {

double end_of(const std::vector<ReadMeter::Interval>& intervals) { return intervals.empty() ? 0 : intervals.back().at; }

}  // namespace

void ReadMeter::add(int64_t bytes, double seconds, double own_share) {
  const std::scoped_lock lock(mutex_);
  total_.bytes += bytes;
  total_.own_bytes += own_share * static_cast<double>(bytes);
  total_.seconds += seconds;
  total_.latencies.add(seconds);
  interval_bytes_ += bytes;
  interval_latencies_.add(seconds);
  const double time = now() - start_;
  if (time - end_of(total_.intervals) >= std::max(1.0, time / 200)) {
    total_.intervals.push_back(open_interval(time));
    interval_bytes_ = 0;
    interval_latencies_ = {};
  }
}

void ReadMeter::restart() {
  const std::scoped_lock lock(mutex_);
  requests_.restart();
  start_ = now();
  total_ = {};
  interval_bytes_ = 0;
  interval_latencies_ = {};
}

ReadMeter::Reading ReadMeter::reading() const {
  const std::scoped_lock lock(mutex_);
  Reading reading = total_;
  if (interval_latencies_.count() > 0) reading.intervals.push_back(open_interval(now() - start_));
  return reading;
}

ReadMeter::Interval ReadMeter::open_interval(double time) const {
  return {time, static_cast<double>(interval_bytes_) / (time - end_of(total_.intervals)),
          interval_latencies_.milliseconds_at(0.5), interval_latencies_.milliseconds_at(0.99)};
}

}  // namespace gradmark
