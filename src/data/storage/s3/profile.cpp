#include "data/storage/s3/profile.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/io/lines.h"
#include "base/process/environment.h"
#include "data/storage/s3/library.h"

namespace gradmark::s3 {
namespace {

using AwsString = std::unique_ptr<aws_string, void (*)(aws_string*)>;

AwsString owned(aws_string* text) { return {text, GRADMARK_AWS(aws_string_destroy)}; }

AwsString aws_string_of(const std::string& text) {
  return owned(GRADMARK_AWS(aws_string_new_from_c_str)(allocator(), text.c_str()));
}

std::shared_ptr<aws_profile_collection> shared(aws_profile_collection* profiles) {
  return {profiles, GRADMARK_AWS(aws_profile_collection_release)};
}

std::shared_ptr<aws_profile_collection> read_profiles(const AwsString& path, aws_profile_source_type type) {
  std::error_code ignored;
  if (!path || !fs::is_regular_file(view_of(path.get()), ignored)) return nullptr;
  const std::string text = read_text(view_of(path.get()), 10'000'000);
  const aws_byte_buf buffer{text.size(), cursor_of(text).ptr, text.size(), nullptr};
  auto profiles = shared(GRADMARK_AWS(aws_profile_collection_new_from_buffer)(allocator(), &buffer, type));
  if (profiles) return profiles;
  throw InputError(fmt::format("{} is not a file of AWS profiles", view_of(path.get())),
                   "it takes lines such as [default] and region = us-east-1");
}

}  // namespace

Profile::Profile() : name_(view_of(owned(GRADMARK_AWS(aws_get_profile_name)(allocator(), nullptr)).get())) {
  const auto config =
      read_profiles(owned(GRADMARK_AWS(aws_get_config_file_path)(allocator(), nullptr)), AWS_PST_CONFIG);
  const auto keys =
      read_profiles(owned(GRADMARK_AWS(aws_get_credentials_file_path)(allocator(), nullptr)), AWS_PST_CREDENTIALS);
  profiles_ = shared(GRADMARK_AWS(aws_profile_collection_new_from_merge)(allocator(), config.get(), keys.get()));
  if (environment_variable("AWS_PROFILE") && name_ != "default" &&
      GRADMARK_AWS(aws_profile_collection_get_profile)(profiles_.get(), aws_string_of(name_).get()) == nullptr) {
    throw InputError(fmt::format("AWS_PROFILE is {:?}, and there is no such profile", name_),
                     "add it to ~/.aws/config or ~/.aws/credentials, or unset AWS_PROFILE");
  }
}

const aws_profile_property* Profile::find(aws_profile_section_type type, const std::string& section,
                                          const std::string& property) const {
  const aws_profile* found =
      GRADMARK_AWS(aws_profile_collection_get_section)(profiles_.get(), type, aws_string_of(section).get());
  return found != nullptr ? GRADMARK_AWS(aws_profile_get_property)(found, aws_string_of(property).get()) : nullptr;
}

std::optional<std::string> Profile::of_profile(const std::string& profile, const std::string& property) const {
  const aws_profile_property* found = find(AWS_PROFILE_SECTION_TYPE_PROFILE, profile, property);
  if (found == nullptr) return std::nullopt;
  return std::string(view_of(GRADMARK_AWS(aws_profile_property_get_value)(found)));
}

std::optional<std::string> Profile::for_s3(const std::string& setting) const {
  for (const aws_profile_property* group : {find(AWS_PROFILE_SECTION_TYPE_SERVICES, get("services").value_or(""), "s3"),
                                            find(AWS_PROFILE_SECTION_TYPE_PROFILE, name_, "s3")}) {
    if (group == nullptr) continue;
    if (const aws_string* value =
            GRADMARK_AWS(aws_profile_property_get_sub_property)(group, aws_string_of(setting).get()))
      return std::string(view_of(value));
  }
  return std::nullopt;
}

}  // namespace gradmark::s3
