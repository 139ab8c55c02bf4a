#include "data/storage/s3/settings.h"

#include "base/process/environment.h"
#include "base/text/text.h"
#include "base/text/values.h"

namespace gradmark::s3 {
namespace {

std::optional<std::string> first_of(std::initializer_list<std::optional<std::string>> values) {
  for (const auto& value : values) {
    if (value && !value->empty()) return value;
  }
  return std::nullopt;
}

std::optional<Endpoint> chosen_endpoint(const Profile& profile) {
  for (const char* name : {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}) {
    if (const auto url = environment_variable(name)) return Endpoint::parse(*url, name);
  }
  const auto url = first_of({profile.for_s3("endpoint_url"), profile.get("endpoint_url")});
  if (!url) return std::nullopt;
  return Endpoint::parse(*url, "endpoint_url of the profile " + profile.name());
}

}  // namespace

Settings::Settings(const Profile& profile)
    : region(first_of({environment_variable("AWS_REGION"), environment_variable("AWS_DEFAULT_REGION"),
                       profile.get("region")})
                 .value_or("us-east-1")),
      addressing_style(profile.for_s3("addressing_style").value_or("auto")),
      ca_bundle(first_of({environment_variable("AWS_CA_BUNDLE"), profile.get("ca_bundle")})) {
  const std::optional<Endpoint> chosen = chosen_endpoint(profile);
  is_aws = !chosen;
  endpoint = chosen ? *chosen : Endpoint::of_region(region);
  const auto most = first_of({environment_variable("AWS_MAX_ATTEMPTS"), profile.get("max_attempts")});
  // As many as PyTorch's connector makes.
  attempts = static_cast<int>(whole_number("AWS_MAX_ATTEMPTS", most.value_or("10"), 1, 64));
  constexpr const char* kStall = "GRADMARK_S3_STALL_SECONDS";
  stall_seconds = static_cast<int>(whole_number(kStall, environment_variable(kStall).value_or("30"), 1, 3600));
}

bool Settings::names_host_after(const std::string& bucket) const {
  if (addressing_style != "auto") return addressing_style == "virtual";
  // No certificate covers a name with dots.
  return is_aws && bucket.find_first_of("._") == std::string::npos && bucket == lower_case(bucket);
}

}  // namespace gradmark::s3
