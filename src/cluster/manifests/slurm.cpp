#include <fmt/format.h>

#include "cluster/manifests/job_spec.h"

namespace gradmark {

std::string slurm_script(const JobSpec& spec) {
  refuse_secrets(spec);
  // One task for each GPU, and all of a node's cores left for the tasks to divide among themselves.
  std::string script = fmt::format(
      "#!/bin/bash\n#SBATCH --job-name={}\n#SBATCH --nodes={}\n#SBATCH --ntasks-per-node={}\n#SBATCH --exclusive\n",
      spec.name, spec.nodes, spec.ranks_per_node());
  if (spec.gpus > 0) script += fmt::format("#SBATCH --gpus-per-node={}\n", spec.gpus);
  script += "\n";
  for (const auto& [name, value] : spec.environment) script += fmt::format("export {}={}\n", name, shell_quoted(value));
  script += "exec srun --cpu-bind=none " + shell_quoted(spec.program);
  for (const std::string& argument : spec.arguments) script += " " + shell_quoted(argument);
  return script + "\n";
}

}  // namespace gradmark
