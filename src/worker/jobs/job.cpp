#include "worker/jobs/job.h"

namespace gradmark {

std::unique_ptr<Job> make_job(const ResolvedCase& resolved, RankResources& rank) {
  const Case& settings = resolved.settings;
  // The first that takes the case.
  const std::initializer_list<std::pair<bool, MakeJob*>> kinds{
      {settings.mode == Mode::kProbe, probe_job},
      {settings.mode == Mode::kCheck, check_job},
      {settings.mode == Mode::kCheckpoint, checkpoint_job},
      {!settings.computes(), input_job},
      {settings.serves_tokens(), token_server_job},
      {resolved.serves(), server_job},
      {true, steps_job},
  };
  return std::ranges::find(kinds, true, &std::pair<bool, MakeJob*>::first)->second(resolved, rank);
}

}  // namespace gradmark
