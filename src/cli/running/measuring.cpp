#include "cli/running/measuring.h"

#include "analysis/verdicts/strict.h"
#include "report/terminal/console.h"

namespace gradmark {

std::vector<Option> measuring_options() {
  std::vector<Option> options = running_options();
  options.push_back({"strict", "",
                     "exit 1 if a case has no valid result, a check was not judged, or a threshold was missed",
                     "Output"});
  return options;
}

int run_measuring(const Arguments& arguments, const NodeSetup& setup, const std::vector<PlannedCase>& cases,
                  const std::function<SweepOutcome(Leader&, SweepObserver&)>& lead, const FrontEndHooks& hooks) {
  if (arguments.has("interface") && setup.launch.nodes == 1)
    print_message("note", "--interface has no effect here: the job has one node", "");
  std::vector<std::string> failures;
  const auto lead_and_judge = [&](Leader& leader, SweepObserver& observer) {
    SweepOutcome outcome = lead(leader, observer);
    if (arguments.has("strict")) failures = strict_failures(outcome.results);
    if (!failures.empty()) outcome.failed_a_check = true;
    return outcome;
  };
  FrontEndHooks with_failures = hooks;
  with_failures.last_words = [&] {
    for (const std::string& failure : failures) print_message("strict", failure, "");
    if (hooks.last_words) hooks.last_words();
  };
  return run_node(arguments, setup, cases, lead_and_judge, with_failures);
}

}  // namespace gradmark
