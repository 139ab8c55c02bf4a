#pragma once

#include <aws/sdkutils/aws_profile.h>

#include <memory>
#include <optional>
#include <string>

namespace gradmark::s3 {

// The profile that AWS_PROFILE names, or the default one, of ~/.aws/config and ~/.aws/credentials.
class Profile {
 public:
  // Throws InputError if a file cannot be parsed, or a profile that was named is in neither.
  Profile();

  const std::string& name() const { return name_; }
  aws_profile_collection* all() const { return profiles_.get(); }
  std::optional<std::string> get(const std::string& property) const { return of_profile(name_, property); }
  std::optional<std::string> of_profile(const std::string& profile, const std::string& property) const;
  // A setting that is indented under `s3 =`, in the profile's services section or else in the profile itself.
  std::optional<std::string> for_s3(const std::string& setting) const;

 private:
  const aws_profile_property* find(aws_profile_section_type type, const std::string& section,
                                   const std::string& property) const;

  std::string name_;
  std::shared_ptr<aws_profile_collection> profiles_;
};

}  // namespace gradmark::s3
