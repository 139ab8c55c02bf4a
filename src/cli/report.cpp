#include "cli/command.h"

#include "base/error.h"
#include "report/console.h"
#include "report/sweep_table.h"
#include "results/json.h"
#include "results/store.h"

namespace gradmark {
namespace {

int report(const Arguments& arguments) {
  const bool json = index_of_choice("format", arguments.get("format").value_or("text"), {"text", "json"}) == 1 ||
                    arguments.has("json");
  const LoadedResults loaded = load_results({arguments.operands.begin(), arguments.operands.end()});
  for (const std::string& problem : loaded.problems) complain("skipped", problem);
  if (loaded.results.empty()) {
    throw InputError("no results found in " + join(arguments.operands, ", "),
                     "give result files, folders of them, or the log of rank 0");
  }
  const std::string text = json ? to_text(loaded.results) + "\n" : text_report(loaded.results);
  if (const auto file = arguments.get("output")) {
    write_atomically(*file, text);
  } else {
    print(text);
  }
  for (size_t i = 0; !json && i < loaded.results.size(); ++i) {
    const Result& result = loaded.results[i];
    const std::string prefix = loaded.results.size() > 1 ? "case " + std::to_string(i + 1) + ": " : "";
    for (const std::string& warning : result.warnings) complain("warning", prefix + warning);
    for (const std::string& reason : result.reasons) complain(name_of(result.status), prefix + reason);
  }
  return loaded.problems.empty() ? 0 : 1;
}

}  // namespace

Command report_command() {
  return {"report",
          "Show saved results: files, folders of them, or the log of a job's rank 0.",
          {"RESULTS..."},
          {{"format", "NAME", "text (default) or json", "Output"},
           {"output", "FILE", "write it here (also -o)", "Output"},
           json_option()},
          "report gradmark-results/",
          report};
}

}  // namespace gradmark
