#include <fmt/format.h>

#include "base/contains.h"
#include "base/error.h"
#include "cluster/manifests/job_spec.h"

namespace gradmark {

void refuse_secrets(const JobSpec& spec) {
  const char* way_out =
      spec.kind == ManifestKind::kSlurm
          ? "export the keys where you run sbatch, which hands them on, or give --env AWS_PROFILE=NAME"
          : "give the pods' service account a role, or add a Secret to them with envFrom";
  for (const auto& [name, value] : spec.environment) {
    if (contains({"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"}, name) ||
        (name.starts_with("AWS_ENDPOINT_URL") && value.find('@') != std::string::npos))
      throw InputError(fmt::format("--env {} would put a secret into the job's text", name), way_out);
  }
  for (const std::string& argument : spec.arguments) {
    const size_t url = argument.find("s3://");
    if (url == std::string::npos) continue;
    // A secret key may hold slashes, so the @ after it need not come before the first.
    const size_t colon = argument.find(':', url + 5);
    if (colon < argument.find('/', url + 5) && argument.find('@', colon) != std::string::npos)
      throw InputError("an s3:// path takes no keys, which would be in the job's text", way_out);
  }
}

}  // namespace gradmark
