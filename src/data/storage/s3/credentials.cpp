#include "data/storage/s3/credentials.h"

#include <fmt/format.h>

#include <future>
#include <set>
#include <vector>

#include "base/contains.h"
#include "base/error.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "data/storage/s3/library.h"

namespace gradmark::s3 {
namespace {

constexpr const char* kAllowMetadata = "an EC2 instance's role is used only if you set AWS_EC2_METADATA_DISABLED=false";

// The library would ask the service for such a profile, whatever the variable says.
void refuse_instance_role(const Profile& profile) {
  std::set<std::string> seen;
  for (std::optional name = profile.name(); name && seen.insert(*name).second;
       name = profile.of_profile(*name, "source_profile")) {
    if (lower_case(profile.of_profile(*name, "credential_source").value_or("")) == "ec2instancemetadata")
      throw InputError(fmt::format("the AWS profile {} takes its keys from the instance's metadata", *name),
                       kAllowMetadata);
  }
}

bool gives_keys(aws_credentials_provider* provider) {
  using Answer = std::promise<bool>;
  auto answer = std::make_unique<Answer>();
  std::future<bool> found = answer->get_future();
  const auto on_answer = [](aws_credentials* keys, int /*code*/, void* user) {
    const std::unique_ptr<Answer> own(static_cast<Answer*>(user));
    own->set_value(keys != nullptr);
  };
  return GRADMARK_AWS(aws_credentials_provider_get_credentials)(provider, on_answer, answer.release()) ==
             AWS_OP_SUCCESS &&
         found.get();
}

// In the order in which they are asked. Each that the environment does not set up is null.
std::vector<aws_credentials_provider*> providers_for(const Profile& profile, aws_client_bootstrap* bootstrap,
                                                     aws_tls_ctx* tls) {
  if (environment_variable("AWS_ACCESS_KEY_ID")) {
    if (!environment_variable("AWS_SECRET_ACCESS_KEY"))
      throw InputError("AWS_ACCESS_KEY_ID is set, and AWS_SECRET_ACCESS_KEY is not", "set both, or neither");
    const aws_credentials_provider_environment_options variables{};
    return {GRADMARK_AWS(aws_credentials_provider_new_environment)(allocator(), &variables)};
  }
  const bool asks_instance = lower_case(environment_variable("AWS_EC2_METADATA_DISABLED").value_or("")) == "false";
  if (!asks_instance) refuse_instance_role(profile);
  const aws_credentials_provider_profile_options files{
      .profile_collection_cached = profile.all(), .bootstrap = bootstrap, .tls_ctx = tls};
  const aws_credentials_provider_sso_options sign_on{.bootstrap = bootstrap, .tls_ctx = tls};
  const aws_credentials_provider_sts_web_identity_options identity{.bootstrap = bootstrap, .tls_ctx = tls};
  const aws_credentials_provider_ecs_environment_options container{.bootstrap = bootstrap, .tls_ctx = tls};
  const aws_credentials_provider_imds_options instance{.bootstrap = bootstrap};
  return {GRADMARK_AWS(aws_credentials_provider_new_profile)(allocator(), &files),
          GRADMARK_AWS(aws_credentials_provider_new_sso)(allocator(), &sign_on),
          GRADMARK_AWS(aws_credentials_provider_new_sts_web_identity)(allocator(), &identity),
          GRADMARK_AWS(aws_credentials_provider_new_ecs_from_environment)(allocator(), &container),
          asks_instance ? GRADMARK_AWS(aws_credentials_provider_new_imds)(allocator(), &instance) : nullptr};
}

}  // namespace

aws_credentials_provider* find_credentials(const Profile& profile, aws_client_bootstrap* bootstrap, aws_tls_ctx* tls) {
  if (contains({"yes", "true", "1"}, lower_case(environment_variable("AWS_NO_SIGN_REQUEST").value_or(""))))
    return GRADMARK_AWS(aws_credentials_provider_new_anonymous)(allocator(), nullptr);
  aws_credentials_provider* found = nullptr;
  for (aws_credentials_provider* source : providers_for(profile, bootstrap, tls)) {
    if (source != nullptr && found == nullptr) {
      // Keys that expire sooner are fetched sooner.
      const aws_credentials_provider_cached_options cache{.source = source, .refresh_time_in_milliseconds = 900'000};
      found = GRADMARK_AWS(aws_credentials_provider_new_cached)(allocator(), &cache);
      if (!gives_keys(found)) GRADMARK_AWS(aws_credentials_provider_release)(std::exchange(found, nullptr));
    }
    GRADMARK_AWS(aws_credentials_provider_release)(source);
  }
  if (found != nullptr) return found;
  throw InputError(
      fmt::format("no keys for S3 were found in the environment, nor in the AWS profile {}", profile.name()),
      fmt::format("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or for a public bucket "
                  "AWS_NO_SIGN_REQUEST=yes; {}",
                  kAllowMetadata));
}

}  // namespace gradmark::s3
