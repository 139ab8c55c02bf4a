#pragma once

#include "supervisor/sweeps/case_run.h"

namespace gradmark {

// Runs a case that has an --endpoint. It needs no worker, so all of it happens in this process.
void run_endpoint_case(const Leader& leader, const Case& settings, CaseRun& run,
                       const std::function<void(const Progress&)>& on_progress);

}  // namespace gradmark
