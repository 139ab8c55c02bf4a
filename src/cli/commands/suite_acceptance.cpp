#include "cli/commands/suite_acceptance.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/verdicts/acceptance.h"
#include "base/text/units.h"
#include "cli/commands/documents.h"
#include "machine/order.h"
#include "options/suites/suite_plan.h"
#include "options/sweep.h"
#include "report/terminal/console.h"

namespace gradmark {
namespace {

KnownGood read_known_good(const std::string& path) {
  const std::vector<Result> results = read_operands({path}, {}).results;
  if (std::ranges::any_of(judge_acceptance(results), &Acceptance::is_refused))
    print_message("warning",
                  fmt::format("--floors-from: a test in {} was not accepted, and its results become floors too", path),
                  "unless that is meant, name a folder with only good runs");
  return KnownGood(results);
}

void check_only(const Suite& suite, const std::string& only) {
  std::vector<std::string> names;
  names.reserve(suite.checks.size() + 1);
  for (const CheckStage stage : suite.checks) names.push_back(name_of(stage));
  names.emplace_back("burn-in");
  for (const SuiteEntry& entry : suite.entries) {
    for (const std::string& model : entry.models)
      names.push_back(entry.name.value_or(fmt::format("{} {}", entry.mode.value_or(Mode::kTrain), model)));
  }
  if (std::ranges::none_of(names, [&](const std::string& name) { return is_chosen_by(only, name); }))
    throw InputError(fmt::format("--only {} matches no part of {}", only, suite.source), "it has " + join(names, ", "));
}

}  // namespace

std::vector<Option> acceptance_options() {
  constexpr const char* kAcceptance = "Acceptance (with `suite accept`, --duration is the length of the whole test)";
  return {{"expect", "ORDER", "what each node should have, such as \"8xH100 SXM\"", kAcceptance},
          {"floors-from", "RESULTS", "take floors 5% below these results of a known-good machine", kAcceptance}};
}

AcceptancePlan take_acceptance_options(Suite& suite, Arguments& arguments) {
  AcceptancePlan plan{.suite = &suite};
  if (const auto path = arguments.get("floors-from")) plan.known_good = read_known_good(*path);
  if (const auto order = arguments.get("expect")) {
    if (suite.checks.empty())
      throw InputError(fmt::format("--expect does not apply: {} has no checks", suite.source),
                       "use `gradmark suite accept`");
    parse_order("--expect", *order);
    suite.expect = order;
  }
  if (suite.checks.empty()) return plan;
  if (lengths_given(arguments) > 1)
    throw InputError("--steps, --duration and --epochs each set the length of a run", "give one of them");
  const auto take = [&](const char* name) {
    const std::optional<std::string> value = arguments.get(name);
    arguments.options.erase(name);
    return value;
  };
  if (const auto text = take("duration")) plan.duration = parse_seconds("--duration", *text);
  plan.counts_steps = lengths_given(arguments) > 0;
  plan.only = take("only");
  if (plan.only) check_only(suite, *plan.only);
  if (const auto own = suite.defaults.options.extract("collectives"))
    plan.collectives = parse_name<Transport>("collectives", own.mapped().at(0));
  if (const auto text = take("collectives")) plan.collectives = parse_name<Transport>("collectives", *text);
  if (plan.collectives == Transport::kMpi)
    throw InputError("an acceptance test starts collectives several times, which MPI cannot",
                     "use --collectives nccl or gloo");
  return plan;
}

void set_known_floors(const AcceptancePlan& plan, const Arguments& arguments, std::vector<PlannedCase>& cases) {
  const auto path = arguments.get("floors-from");
  if (!path) return;
  bool has_any = !plan.suite->checks.empty() && plan.known_good.has_checks();
  for (PlannedCase& planned : cases) {
    const std::optional<Floor> floor = plan.known_good.floor_for(planned);
    if (floor && planned.suite) planned.suite->at_least = floor;
    has_any = has_any || floor;
  }
  if (!has_any)
    throw InputError(
        fmt::format("--floors-from: {} has no valid result for any case or check of {}", *path, plan.suite->source),
        "run this suite on the known-good machine, with the same options");
}

std::string checks_text(const AcceptancePlan& plan) {
  std::vector<std::string> names;
  for (const CheckStage stage : plan.suite->checks) {
    if (stage == CheckStage::kInventory || !plan.only || is_chosen_by(*plan.only, name_of(stage)))
      names.push_back(name_of(stage));
  }
  if (names.empty()) return "";
  return fmt::format("It checks {}. These cases are its burn-in, {}.\n\n", join(names, ", "),
                     plan.duration ? fmt::format("which takes what is left of {}", format_seconds(*plan.duration))
                                   : "on each device alone and then on all at once");
}

}  // namespace gradmark
