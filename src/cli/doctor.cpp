#include "run/doctor.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/checkup.h"
#include "cli/command.h"
#include "report/console.h"
#include "report/table.h"
#include "results/json.h"
#include "run/selftest.h"

// The commands that look at the machine, and give no figure.
namespace gradmark {
namespace {

Json checkup_json(const Checkup& checkup) {
  return {{"machine", checkup.machine},
          {"free_memory_bytes", checkup.free_memory_bytes},
          {"gpus", checkup.gpus.gpus},
          {"built_with_cuda", checkup.built_with_cuda},
          {"cuda_devices", checkup.cuda_devices},
          {"software", checkup.software},
          {"problems", checkup.problems}};
}

int doctor(const Arguments& arguments) {
  const Checkup checkup = examine_machine();
  print(arguments.has("json") ? to_text(checkup_json(checkup)) + "\n" : checkup_text(checkup));
  return 0;
}

int selftest(const Arguments& arguments) {
  ProgressLine progress;
  const Checkup checkup = examine_machine();
  const std::vector<Check> checks =
      run_selftest(checkup, [&](const std::string& doing) { progress.show(doing, std::nullopt); });
  progress.clear();
  const auto failures = std::ranges::count(checks, false, &Check::passed);
  Json json = checkup_json(checkup);
  json["passed"] = failures == 0;
  Table table{{"device", "check", "outcome", ""}};
  for (const Check& check : checks) {
    json["checks"].push_back(
        {{"device", check.device}, {"what", check.what}, {"passed", check.passed}, {"detail", check.detail}});
    if (check.passed) table.rows.push_back({check.device, check.what, *check.passed ? "ok" : "FAILED", check.detail});
  }
  const std::string verdict =
      fmt::format("{} of {} checks passed; {} more are for what these devices lack.", std::ssize(table.rows) - failures,
                  table.rows.size(), checks.size() - table.rows.size());
  print(arguments.has("json")
            ? to_text(json) + "\n"
            : fmt::format("```text\n{}\n{}\n{}\n```\n", checkup_text(checkup), to_text(table), verdict));
  if (failures > 0)
    complain("error", "figures from this machine cannot be trusted", "paste the block above into a bug report");
  return failures > 0 ? 1 : 0;
}

}  // namespace

Command doctor_command() {
  return {"doctor", "List the hardware, limits and libraries, and what would spoil a measurement.",
          {},       {json_option()},
          "doctor", doctor};
}

Command selftest_command() {
  return {"selftest", "Check the arithmetic, collectives and telemetry of every device here.",
          {},         {json_option()},
          "selftest", selftest};
}

}  // namespace gradmark
