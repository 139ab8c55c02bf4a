#include "data/storage/s3/address.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text/text.h"

namespace gradmark::s3 {
namespace {

bool is_host_like(std::string_view name) {
  return !name.empty() &&
         lower_case(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
}

}  // namespace

Address::Address(const fs::path& url) {
  const std::string rest = url.string().substr(std::string_view("s3://").size());
  const size_t slash = rest.find('/');
  bucket = rest.substr(0, slash);
  if (slash != std::string::npos) key = rest.substr(slash + 1);
  if (is_host_like(bucket)) return;
  if (rest.find('@') != std::string::npos) {
    throw InputError("an s3:// path takes no keys, since results record it",
                     "write s3://BUCKET/PREFIX, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  throw InputError(fmt::format("{} does not start with a bucket's name", url.string()),
                   "write s3://BUCKET/PREFIX; a server's address goes in AWS_ENDPOINT_URL");
}

Endpoint Endpoint::parse(const std::string& url, const std::string& source) {
  if (url.find_first_of("@?") != std::string::npos) {
    throw InputError(source + " holds a user's name or a query",
                     "give only the server's address there, and keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  const auto refuse = [&] {
    throw InputError(fmt::format("{} is {:?}, which is no server's address", source, url),
                     "write it as in https://s3.example.com or http://127.0.0.1:9000");
  };
  std::string_view rest = trim(url);
  Endpoint endpoint{.uses_tls = lower_case(rest).starts_with("https://")};
  if (!endpoint.uses_tls && !lower_case(rest).starts_with("http://")) refuse();
  rest.remove_prefix(rest.find('/') + 2);
  while (rest.ends_with('/')) rest.remove_suffix(1);
  endpoint.authority = rest.substr(0, rest.find('/'));
  endpoint.path = rest.substr(endpoint.authority.size());
  std::string_view host = endpoint.authority;
  if (const size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    if (parse_number<uint16_t>(host.substr(colon + 1)).value_or(0) == 0) refuse();
    host = host.substr(0, colon);
  }
  if (!is_host_like(host) && !(host.starts_with('[') && host.ends_with(']'))) refuse();
  return endpoint;
}

Endpoint Endpoint::of_region(const std::string& region) {
  if (!is_host_like(region))
    throw InputError(fmt::format("{:?} is no region's name", region), "set AWS_REGION to one such as us-east-1");
  return {.authority = fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "")};
}

}  // namespace gradmark::s3
