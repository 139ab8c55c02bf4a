#include "report/sections/pairs.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "report/sections/gate.h"

namespace gradmark {
namespace {

std::string verdict_sentence(Verdict verdict, const std::string& base, const std::string& other) {
  if (verdict == Verdict::kSame) return fmt::format("{} is the same as {}", other, base);
  if (verdict == Verdict::kInconclusive) return fmt::format("{} against {} is inconclusive", other, base);
  return fmt::format("{} is {} than {}", other, verdict, base);
}

// "2 of 3 runs of noisy came with a warning: other processes took 70% of the cores"
std::string warnings_behind(const Figure& figure, const std::string& side) {
  const auto is_warned = [](const Result* run) { return !run->warnings.empty(); };
  const auto first = std::ranges::find_if(figure.runs, is_warned);
  if (first == figure.runs.end()) return "";
  return fmt::format(" {} of {} of {} came with a warning: {}.", std::ranges::count_if(figure.runs, is_warned),
                     format_count(std::ssize(figure.runs), "run"), side, (*first)->warnings[0].cause);
}

}  // namespace

void PairTables::add(const Pairing& pairing, const std::string& case_text, const std::string& base,
                     const std::string& other) {
  const Estimate& ratio = pairing.ratio;
  const Verdict verdict = verdict_on(ratio, tolerance_);
  std::vector<std::string> unlike;
  for (const Difference& difference : work_differences(pairing, across_))
    unlike.push_back(fmt::format("{} is {} against {}", difference.what, difference.other, difference.base));
  const std::string compared = what_was_compared(pairing);
  const std::string runs = pairing.took_turns
                               ? fmt::format("{} in turns", pairing.base->runs.size())
                               : fmt::format("{} and {}", pairing.base->runs.size(), pairing.other->runs.size());
  const std::string warned = warnings_behind(*pairing.other, other) + warnings_behind(*pairing.base, base);
  ratios_.rows.push_back(
      {case_text, base, other, figure_cell(pairing.base->rate.value), figure_cell(pairing.other->rate.value),
       pairing.base->unit, fine_ratio(ratio.value), fine_ratio(ratio.low), fine_ratio(ratio.high), runs,
       name_of(verdict), compared,
       listed({unlike.empty() ? "" : "the work differs", warned.empty() ? "" : "runs came with warnings"}, "; "),
       name_in_suite(*pairing.other->result).value_or("")});
  lacks_repeats_ = lacks_repeats_ || !ratio.low;
  findings_[name_of(verdict)].push_back(
      fmt::format("{}: {}, at {:.3f}x{}.{}{}", with_suite_name(*pairing.other->result, case_text),
                  verdict_sentence(verdict, base, other), ratio.value,
                  ratio.low && ratio.high ? fmt::format(" (95% CI {:.3f} to {:.3f})", *ratio.low, *ratio.high) : "",
                  compared.empty() ? "" : " This compares " + compared + ".", warned));
  if (!unlike.empty())
    findings_["warning"].push_back(
        fmt::format("{}: the work differs between {} and {}: {}.", case_text, other, base, join(unlike, "; ")));
  for (const Difference& difference : system_differences(pairing, across_)) {
    if (listed_.emplace(base, other, difference).second)
      differences_.rows.push_back({base, other, difference.what, difference.base, difference.other});
  }
}

void PairTables::finish(Document& document, Section section) {
  for (const char* kind : {"slower", "faster", "same", "inconclusive", "warning"})
    document.add_findings(kind, findings_[kind]);
  if (lacks_repeats_)
    document.findings.push_back(
        {"warning", "One run cannot tell a difference from noise; measure both sides with --repeat 5."});
  ratios_.note = fmt::format(
      "The ratio is other over base. Systems count as equal only if the whole interval is within {:g}% of 1.",
      100 * tolerance_);
  section.tables.insert(section.tables.begin(), std::move(ratios_));
  section.tables.push_back(std::move(differences_));
  document.add(std::move(section));
}

void add_variants(Document& document, const Study& study) {
  PairTables tables({}, 0.02);
  const auto variant_of = [](const Figure* figure) {
    const Case& settings = figure->result->settings;
    return std::tuple(settings.system.wrap, settings.system.worker, settings.system.isa);
  };
  for (const Figures& own : group_by(study.plain_figures(), [](const Figure* figure) {
         return std::pair(owner_of(*figure->result),
                          without(figure->settings, {"wrap", "worker", "isa", "threads", "decode_threads"}));
       })) {
    std::vector<Figures> variants = group_by(own, variant_of);
    // Bare comes first.
    std::ranges::stable_sort(variants, {}, [](const Figures& variant) {
      return std::pair(variant[0]->result->settings.system.wrap.has_value(),
                       variant[0]->result->settings.system.worker.has_value());
    });
    for (size_t i = 1; i < variants.size(); ++i) {
      for (const Pairing& pairing : pair_figures(variants[0], variants[i], {}))
        tables.add(pairing, pairing.other->label(study.distinguishing_keys()), pairing.base->system,
                   pairing.other->system);
    }
  }
  tables.finish(document, {"Variants",
                           "These compare one system under different wrappers, builds or instruction sets. Confidence "
                           "intervals come from repeats."});
}

}  // namespace gradmark
