#pragma once

#include "worker/setup/resolved_case.h"

namespace gradmark {

// One kind of work on one rank. Making it does all that can fail on a single rank; run() comes once the ranks are
// connected. It lives until its result has been sent, since its destructor may wait for reads that never return.
class Job {
 public:
  virtual ~Job() = default;
  virtual Measurements run() = 0;
};

// Both must outlive the job.
std::unique_ptr<Job> make_job(const ResolvedCase& resolved, RankResources& rank);

// The kinds of job, each in a file of that name.
using MakeJob = std::unique_ptr<Job>(const ResolvedCase& resolved, RankResources& rank);
MakeJob probe_job, check_job, checkpoint_job, input_job, token_server_job, server_job, steps_job;

}  // namespace gradmark
