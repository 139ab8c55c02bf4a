#include "options/case.h"

#include <fmt/format.h>
#include "options/table.h"

namespace gradmark {
namespace {

// Stored suites' keys are digests of a case in this order, and CSV columns keep it. Later keys follow by themselves.
constexpr const char* kFirstKeys =
    "mode model engine device precision batch batch_rule ranks threads data label image_size isa weights seed repeat "
    "optimizer learning_rate weight_decay split label_offset cache read_threads decode_threads direct_io skip_damaged "
    "no_decode emulate baseline sync collectives gradient_precision project project_bandwidth steps duration epochs "
    "warmup timeout before_case price wrap worker profile tenant phase classes sequence_length prompt_tokens "
    "new_tokens concurrency lora config shape scenario latency_limit batch_for nearest_precision no_oversubscribe "
    "until_accuracy training_accuracy save preprocessing distortions streams_steps";

std::optional<std::string> first_broken(const std::vector<Rule>& rules, const Case& settings, bool refuses) {
  for (const Rule& rule : rules) {
    if ((rule.effect == Rule::Effect::kRefuse) != refuses) continue;
    if (auto why = rule.why_not(settings)) return why;
  }
  return std::nullopt;
}

}  // namespace

bool CaseOption::needs_real_data() const {
  return std::ranges::find(rules, needs::kRealData.why_not, &Rule::why_not) != rules.end();
}

std::optional<std::string> CaseOption::why_refused(const Case& settings) const {
  if (settings.endpoint.url && !has(kForEndpoints)) return "gradmark only sends requests to an --endpoint";
  return first_broken(rules, settings, /*refuses=*/true);
}

std::optional<std::string> CaseOption::why_unused(const Case& settings) const {
  return first_broken(rules, settings, /*refuses=*/false);
}

Option CaseOption::option() const {
  return {name, value, usual.empty() ? help : fmt::format("{} (default: {})", help, usual), group, has(kRepeats)};
}

const CaseOption* find_option(const std::string& name) {
  static const auto by_name = [] {
    std::map<std::string, const CaseOption*> all;
    for (const CaseOption& row : case_options()) all[row.name] = all[row.key()] = &row;
    return all;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const std::vector<std::pair<std::string, const CaseOption*>>& case_keys() {
  static const auto keys = [] {
    std::vector<std::pair<std::string, const CaseOption*>> all;
    for (const CaseOption& row : case_options()) {
      if (row.field.get) all.emplace_back(row.key(), &row);
    }
    const std::vector<std::string> first = split_words(kFirstKeys);
    std::ranges::stable_sort(all, {}, [&](const auto& entry) { return std::ranges::find(first, entry.first); });
    return all;
  }();
  return keys;
}

std::string lengths_text(const std::optional<int>& least, int most) {
  return least ? fmt::format("{}-{}", *least, most) : std::to_string(most);
}

void to_json(Json& json, const Case& settings) {
  for (const auto& [key, row] : case_keys()) json[key] = row->field.get(settings);
}

void from_json(const Json& json, Case& settings) {
  for (const auto& [key, row] : case_keys()) row->field.read(settings, json, key.c_str());
}

}  // namespace gradmark
