#pragma once

#include <optional>
#include <string>

#include "data/storage/s3/address.h"
#include "data/storage/s3/profile.h"

namespace gradmark::s3 {

// What AWS's variables, and then its profile, say about where and how to send requests.
struct Settings {
  // Throws InputError.
  explicit Settings(const Profile& profile);

  // Whether the bucket goes into the host's name, and not into the path.
  bool names_host_after(const std::string& bucket) const;

  std::string region;
  Endpoint endpoint;
  bool is_aws = false;
  std::string addressing_style;
  std::optional<std::string> ca_bundle;
  // For each request, the first among them.
  int attempts = 0;
  // How long a connection may move no byte.
  int stall_seconds = 0;
};

}  // namespace gradmark::s3
