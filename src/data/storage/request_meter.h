#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "base/math/percentiles.h"

namespace gradmark {

// Counts the requests that any number of threads send to an object store.
class RequestMeter {
 public:
  struct Reading {
    // Each attempt counts.
    int64_t requests = 0;
    int64_t retries = 0;
    // Of objects, as they arrived, whether or not they have been read yet.
    int64_t bytes_received = 0;
    // From sending a request to the first byte of its answer, for those that succeeded.
    Percentiles first_bytes;
  };

  void add_attempt(bool is_retry, std::optional<double> first_byte_seconds) {
    const std::scoped_lock lock(mutex_);
    ++total_.requests;
    if (is_retry) ++total_.retries;
    if (first_byte_seconds) total_.first_bytes.add(*first_byte_seconds);
  }

  void add_received(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    total_.bytes_received += bytes;
  }

  void restart() {
    const std::scoped_lock lock(mutex_);
    total_ = {};
  }

  Reading reading() const {
    const std::scoped_lock lock(mutex_);
    return total_;
  }

 private:
  mutable std::mutex mutex_;
  Reading total_;
};

}  // namespace gradmark
