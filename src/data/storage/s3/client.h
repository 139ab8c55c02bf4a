#pragma once

#include <aws/s3/s3_client.h>

#include <atomic>

#include "data/storage/s3/settings.h"

namespace gradmark::s3 {

// Of each ranged read, and the least of each part of an upload. AWS advises that the two agree.
constexpr int64_t kPartBytes = 8 << 20;

// The process's connections to the store. They are made on first use, and last as long as it does.
struct Client {
  // Throws InputError.
  static Client& get();

  Settings settings;
  aws_s3_client* handle = nullptr;
  // Whether any request has had an answer. Until then, silence more likely means a wrong address than a busy server.
  std::atomic<bool> has_answered = false;
  // Why a TLS handshake last failed. The request itself hears of that only after a pause of 10 to 30 seconds.
  std::atomic<int> tls_fault = 0;
};

}  // namespace gradmark::s3
