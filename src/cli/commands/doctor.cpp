#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/commands/doctor_report.h"
#include "cli/parser/command.h"
#include "report/document/table.h"
#include "report/terminal/console.h"
#include "results/json.h"
#include "results/store.h"
#include "supervisor/checks/doctor.h"
#include "supervisor/checks/selftest.h"

// The commands that look at the machine, and give no figure.
namespace gradmark {
namespace {

Json doctor_json(const DoctorReport& report) {
  return {{"machine", report.machine},
          {"free_memory_bytes", report.free_memory_bytes},
          {"gpus", report.gpus.gpus},
          {"built_with_cuda", report.built_with_cuda},
          {"cuda_devices", report.cuda_devices},
          {"software", report.software},
          {"problems", report.problem_texts()}};
}

// Before the work, so that a folder that cannot be written is found at once.
std::optional<ResultStore> store_for(const Arguments& arguments) {
  return arguments.has("out") ? std::optional(ResultStore(arguments.get("out"))) : std::nullopt;
}

void save(std::optional<ResultStore>& store, const DoctorReport& report, const std::vector<Check>& checks) {
  if (!store) return;
  Result result = blank_result({{.mode = Mode::kCheck, .engine = std::nullopt, .check = CheckStage::kHealth}});
  result.status = Status::kChecked;
  result.id = result.run = random_id();
  result.machine = report.machine;
  result.software = report.software;
  const std::string& host = report.machine.host;
  result.inventory = {inventory_from(host, report.gpus)};
  result.checks = doctor_outcomes(host, report.problems);
  for (const Check& check : checks) {
    const auto gpu =
        std::ranges::find_if(report.gpus.gpus, [&](const Gpu& one) { return one.uuid.substr(0, 12) == check.device; });
    result.checks.push_back({.what = check.what,
                             .host = host,
                             .device = gpu == report.gpus.gpus.end() ? check.device : gpu->uuid,
                             .passed = check.passed,
                             .applies = check.passed.has_value(),
                             .detail = check.detail});
  }
  print_message("saved", store->save(result).string(), "");
}

std::vector<Option> examining_options() {
  return {{"out", "DIR", "also save the findings in this folder, as a result", "Output"}, json_option()};
}

int doctor(const Arguments& arguments) {
  std::optional<ResultStore> store = store_for(arguments);
  const DoctorReport report = examine_machine();
  save(store, report, {});
  print(arguments.has("json") ? to_text(doctor_json(report)) + "\n" : doctor_text(report));
  return 0;
}

int selftest(const Arguments& arguments) {
  std::optional<ResultStore> store = store_for(arguments);
  ProgressLine progress;
  const DoctorReport report = examine_machine();
  const std::vector<Check> checks =
      run_selftest(report, [&](const std::string& doing) { progress.show(doing, std::nullopt); });
  progress.clear();
  save(store, report, checks);
  const auto failures = std::ranges::count(checks, false, &Check::passed);
  Json json = doctor_json(report);
  json["passed"] = failures == 0;
  Table table{{"device", "check", "outcome", ""}};
  for (const Check& check : checks) {
    json["checks"].push_back(
        {{"device", check.device}, {"what", check.what}, {"passed", check.passed}, {"detail", check.detail}});
    if (check.passed) table.rows.push_back({check.device, check.what, *check.passed ? "ok" : "FAILED", check.detail});
  }
  const std::string verdict =
      fmt::format("{} of {} checks passed; {} skipped, since these devices lack what they test.",
                  std::ssize(table.rows) - failures, table.rows.size(), checks.size() - table.rows.size());
  print(arguments.has("json")
            ? to_text(json) + "\n"
            : fmt::format("```text\n{}\n{}\n{}\n```\n", doctor_text(report), to_text(table), verdict));
  if (failures > 0)
    print_message("error", "measurements on this machine cannot be trusted", "paste the block above into a bug report");
  return failures > 0 ? 1 : 0;
}

}  // namespace

Command doctor_command() {
  return {"doctor", "List the hardware, limits and libraries, and what would spoil a measurement.",
          {},       examining_options(),
          "doctor", doctor};
}

Command selftest_command() {
  return {"selftest", "Check the arithmetic, collectives and telemetry of every device here.",
          {},         examining_options(),
          "selftest", selftest};
}

}  // namespace gradmark
