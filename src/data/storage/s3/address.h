#pragma once

#include <optional>
#include <string>

#include "base/io/files.h"

namespace gradmark::s3 {

// s3://BUCKET/KEY. The key is taken as it stands, as AWS's own tools take it.
struct Address {
  // Throws InputError, which does not repeat a URL that may hold a password.
  explicit Address(const fs::path& url);

  // The key as a folder: empty, or with a last slash.
  std::string prefix() const { return key.empty() || key.ends_with('/') ? key : key + "/"; }
  std::string url() const { return "s3://" + bucket + (key.empty() ? "" : "/" + key); }

  std::string bucket;
  std::string key;
};

struct Endpoint {
  // http:// or https://, a host, and perhaps a port and a path. `source` names the setting for an error.
  static Endpoint parse(const std::string& url, const std::string& source);
  // AWS's own for a region.
  static Endpoint of_region(const std::string& region);

  std::string url() const { return (uses_tls ? "https://" : "http://") + authority + path; }

  bool uses_tls = true;
  std::string authority;
  // With no last slash.
  std::string path;
};

}  // namespace gradmark::s3
