#include <fmt/format.h>

#include <algorithm>

#include "analysis/verdicts/storage_evidence.h"
#include "base/text/units.h"
#include "report/sections/common.h"
#include "report/tables/storage.h"

namespace gradmark {
namespace {

// One run that fails settles it, and a pass needs all of them.
std::string_view pass_mark_of(const Figure& figure) {
  const auto count = [&](bool passes) {
    return std::ranges::count(figure.runs, passes, [](const Result* run) { return emulation_passes(*run); });
  };
  if (count(false) > 0) return "fails";
  return count(true) == std::ssize(figure.runs) ? "passes" : "not tested";
}

std::string why_untested(const Figure& figure) {
  for (const Result* run : figure.runs) {
    if (auto why = why_storage_untested(*run)) return *why;
  }
  return "a run has no utilisation";
}

}  // namespace

void add_emulation(Document& document, const Study& study) {
  DataTable table{"emulation",
                  "Utilisation of the emulated accelerators",
                  {{"system"},
                   {"case"},
                   {"utilization", "utilisation"},
                   {"pass_mark", "MLPerf Storage's 90%"},
                   {"images_per_second", "images/s"},
                   {"gb_per_second", "GB/s"}}};
  std::vector<std::string> findings;
  for (const Figure* figure : study.figures()) {
    std::optional<double> lowest;
    for (const Result* run : figure->runs) {
      if (const auto used = run->emulation.accelerator_utilization) lowest = std::min(*used, lowest.value_or(*used));
    }
    if (!lowest) continue;
    const std::string mark(pass_mark_of(*figure));
    const std::string case_text = figure->label(study.distinguishing_keys());
    const std::optional<double>& read = figure->result->storage.read_mb_per_second;
    table.rows.push_back({figure->system, case_text, share_cell(lowest), mark, figure_cell(figure->rate.value),
                          figure_cell(read ? std::optional(*read / 1000) : std::nullopt)});
    if (figure->result->settings.searches_ranks) continue;
    const std::string verdict = mark == "not tested"
                                    ? "; MLPerf Storage's 90% is not tested, since " + why_untested(*figure)
                                    : ", which " + mark + " MLPerf Storage's 90%";
    findings.push_back(fmt::format("For {}, the accelerator's utilisation is {:.1f}%{}.", study.subject(*figure),
                                   100 * *lowest, verdict));
  }
  document.add_findings("utilization", findings);
  std::vector<const Result*> all;
  for (const Run& run : study.runs()) all.push_back(run.result);
  std::vector<std::string> answers;
  for (const Sizing& sizing : sizings_in(all))
    answers.push_back(fmt::format("On {}, {}.", owner_of(*sizing.last), sizing.text));
  document.add_findings("sizing", answers);
  Section section{"Emulated accelerators", "Where a case was repeated, its lowest utilisation counts."};
  section.tables.push_back(std::move(table));
  document.add(std::move(section));
}

}  // namespace gradmark
