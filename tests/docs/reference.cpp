// Writes the docs that follow from the tables of options and metrics. Usage: gradmark-reference DOCS_FOLDER

#include <fmt/format.h>

#include <cstdio>
#include <memory>

#include "base/contains.h"
#include "base/error.h"
#include "base/io/atomic_file.h"
#include "options/table.h"
#include "results/metrics.h"
#include "results/schema.h"

namespace gradmark {
namespace {

std::string cell(const std::string& text) { return replace_all(replace_all(text, "|", "\\|"), "*", "\\*"); }

std::string options_page() {
  std::string page =
      "# Option reference\n\nThese are the options that shape a case, on the command line or as keys of a "
      "[suite](../suites.md). A value that\nends in `,...` takes a list. [Options](../options.md) explains how they "
      "combine, and the [command reference](commands.md) also lists\nthose for output and for jobs of several nodes.\n";
  std::vector<std::string> groups;
  for (const CaseOption& option : case_options()) {
    if (option.modes != 0 && !contains(groups, option.group)) groups.emplace_back(option.group);
  }
  for (const std::string& group : groups) {
    page += fmt::format("\n## {}\n\n| option | meaning | default | for |\n|---|---|---|---|\n", group);
    for (const CaseOption& option : case_options()) {
      if (option.group != group) continue;
      std::vector<std::string> commands;
      for (const Mode mode : {Mode::kTrain, Mode::kInfer, Mode::kData, Mode::kProbe, Mode::kCheckpoint}) {
        if ((option.modes & bit_of(mode)) != 0) commands.push_back(mode == Mode::kData ? "data bench" : name_of(mode));
      }
      page += fmt::format("| `--{}` | {} | {} | {} |\n", trim(option.name + " " + option.value), cell(option.help),
                          cell(option.usual), join(commands, ", "));
    }
  }
  return page;
}

std::string metrics_page() {
  std::string page =
      "# Metric reference\n\nEach key is a path in a [result file](../results.md), and a column of `report --format "
      "csv`. The label is what tables\ncall it, and the last column says how a job's value follows from those of its "
      "ranks.\n\n| key | label | unit | better | over ranks |\n|---|---|---|---|---|\n";
  for (const Metric& metric : metrics())
    page += fmt::format("| `{}` | {} | {} | {} | {} |\n", metric.field.key, metric.label, metric.unit, metric.better,
                        metric.merge);
  return page;
}

// From the help of the gradmark in this build.
std::string commands_page() {
  std::string page =
      "# Command reference\n\nThis is what `gradmark COMMAND --help` prints. [Migrating](../migrating.md) has the "
      "flags of the replaced tools.\n";
  const fs::path program = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "bin" / "gradmark";
  for (const char* command :
       {"train", "infer", "suite", "checkpoint", "probe", "share", "data generate", "data convert", "data check",
        "data bench", "report", "compare", "launch", "models", "doctor", "selftest"}) {
    const std::string line = fmt::format("{} {} --help", shell_quoted(program.string()), command);
    // NOLINTNEXTLINE(bugprone-command-processor): it runs only this build's own program.
    const std::unique_ptr<FILE, int (*)(FILE*)> help(::popen(line.c_str(), "r"), ::pclose);
    std::string text(1 << 20, ' ');
    text.resize(help ? std::fread(text.data(), 1, text.size(), help.get()) : 0);
    if (text.empty()) throw Error(program.string() + " printed no help", "build it first");
    page += fmt::format("\n## {}\n\n```\n{}```\n", command, text);
  }
  return page;
}

}  // namespace

}  // namespace gradmark

int main(int argc, char** argv) {
  using namespace gradmark;
  if (argc != 2) return 2;
  const fs::path docs = argv[1];
  fs::create_directories(docs / "reference");
  write_atomically(docs / "reference" / "options.md", options_page());
  write_atomically(docs / "reference" / "metrics.md", metrics_page());
  write_atomically(docs / "reference" / "commands.md", commands_page());
  write_atomically(docs / "result.schema.json", to_text(result_schema()) + "\n");
}
