#include "analysis/verdicts/health.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text/text.h"
#include "machine/gpu_health.h"

namespace gradmark {
namespace {

HealthFinding finding_in(const Diagnostic& text) {
  const std::string& cause = text.cause;
  const auto after = [&](std::string_view words) -> std::optional<std::string> {
    const size_t at = cause.find(words);
    return at == std::string::npos ? std::nullopt : std::optional(cause.substr(at + words.size()));
  };
  if (const auto rest = after("throttled ("))
    return throttling_finding(split(replace_all(rest->substr(0, rest->find(')')), ", ", ","), ','), text);
  if (const auto rest = after("reported Xid ")) {
    const bool is_fault = std::ranges::any_of(split(*rest, ','), [](const std::string& xid) {
      return is_hardware_xid(parse_number<int>(trim(xid)).value_or(0));
    });
    return {HealthKind::kXid, is_fault ? Severity::kFault : Severity::kWarning, text};
  }
  if (after("uncorrected ECC")) return {HealthKind::kUncorrectedEcc, Severity::kFault, text};
  for (const auto& [words, kind] : {std::pair{"corrected ECC", HealthKind::kCorrectedEcc},
                                    {"is also used by", HealthKind::kOtherProcess},
                                    {"has a PCIe link", HealthKind::kPcieLink},
                                    {"has NVLink", HealthKind::kNvlink},
                                    {"no licence", HealthKind::kLicense},
                                    {"is limited to", HealthKind::kPowerLimit}}) {
    if (after(words)) return {kind, Severity::kWarning, text};
  }
  // What is not understood is not passed.
  return {HealthKind::kHardwareSlowdown, Severity::kFault, text};
}

constexpr std::array kLinkSizes{std::pair{HealthKind::kPcieLink, &RankFacts::pcie_width},
                                std::pair{HealthKind::kNvlink, &RankFacts::nvlinks_up}};

// MIG turns a board's NVLinks off.
std::string kind_of_card(const Gpu& gpu) { return gpu.name + (gpu.is_mig_instance() ? " MIG" : ""); }

std::optional<int> link_size(const Result& result, std::optional<int> RankFacts::* size) {
  return result.ranks.empty() ? std::nullopt : result.ranks[0].*size;
}

std::optional<std::string> link_warning(const Result& result, HealthKind kind) {
  for (const HealthFinding& finding : health_findings_of(result)) {
    if (finding.kind == kind) return finding.text.cause;
  }
  return std::nullopt;
}

}  // namespace

void add_health_finding(Remarks& remarks, const HealthFinding& finding) {
  remarks.health_findings.push_back(finding);
  remarks.health.push_back(finding.text);
  remarks.warnings.push_back(finding.text);
}

std::vector<HealthFinding> health_findings_of(const Result& result) {
  if (!result.health_findings.empty()) return result.health_findings;
  std::vector<HealthFinding> findings;
  std::ranges::transform(result.health, std::back_inserter(findings), finding_in);
  return findings;
}

BestLinks::BestLinks(const std::vector<const Result*>& all) {
  for (const Result* result : all) {
    if (!result->throughput || !result->machine.gpu) continue;
    const std::string card = kind_of_card(*result->machine.gpu);
    for (const auto& [kind, size] : kLinkSizes) {
      Best& best = best_[{card, kind}];
      best.size = std::max(best.size, link_size(*result, size).value_or(0));
      best.one_has_no_warning = best.one_has_no_warning || !link_warning(*result, kind);
    }
  }
}

std::vector<std::string> BestLinks::shortfalls_of(const Result& result) const {
  std::vector<std::string> causes;
  if (!result.machine.gpu) return causes;
  const std::string card = kind_of_card(*result.machine.gpu);
  for (const auto& [kind, size] : kLinkSizes) {
    if (!best_.contains({card, kind})) continue;
    const Best& best = best_.at({card, kind});
    const std::optional<int> own = link_size(result, size);
    // Without the sizes, a warning that a like card lacks shows the same.
    const std::optional<std::string> warning = own ? std::nullopt : link_warning(result, kind);
    if (warning && best.one_has_no_warning) causes.push_back(*warning + ", unlike other cards of its model");
    if (!own || *own >= best.size) continue;
    causes.push_back(
        kind == HealthKind::kPcieLink
            ? fmt::format("its PCIe link is x{} where another card of its model has x{}", *own, best.size)
            : fmt::format("{} of its NVLinks are up where another card of its model has {}", *own, best.size));
  }
  return causes;
}

}  // namespace gradmark
