#pragma once

#include "supervisor/acceptance/acceptance_run.h"

namespace gradmark {

std::vector<Option> acceptance_options();

// Takes the options that are about the whole test out of `arguments`, so that the rest reach its cases. For a suite
// with no checks, only --floors-from applies. `suite` must outlive the plan. Throws InputError.
AcceptancePlan take_acceptance_options(Suite& suite, Arguments& arguments);

// Throws InputError if the known-good results give no case and no check a floor.
void set_known_floors(const AcceptancePlan& plan, const Arguments& arguments, std::vector<PlannedCase>& cases);

// For --dry-run.
std::string checks_text(const AcceptancePlan& plan);

}  // namespace gradmark
