#include "options/suites/typed_floor.h"

#include <fmt/format.h>

#include <cmath>
#include <regex>

#include "base/contains.h"
#include "base/error.h"
#include "base/text/text.h"
#include "base/text/values.h"
#include "graph/settings.h"
#include "machine/floors.h"

namespace gradmark {

void TypedFloor::check_unit(std::string_view key, std::string_view wanted) const {
  // A bare 400 would be bytes a second, and everything would pass.
  const bool needs_unit = wanted == "B/s" || wanted == "FLOP/s";
  if (unit == wanted || (unit.empty() && !needs_unit)) return;
  std::string example = fmt::format("2500 {}", wanted);
  if (needs_unit) example = wanted == "B/s" ? "400 GB/s" : "650 TFLOP/s";
  throw InputError(
      fmt::format("`{}` has {}, and the result is in {}", key, unit.empty() ? "no unit" : "the unit " + unit, wanted),
      "write it as " + example);
}

TypedFloor parse_floor(std::string_view key, std::string_view text) {
  // A comma is taken only between thousands.
  static const std::regex form(R"(([1-9]\d{0,2}(?:,\d{3})+|\d+)(\.\d+)? *([A-Za-z][A-Za-z/]*)?)");
  const std::string plain(trim(text.substr(0, 100)));
  std::smatch parts;
  if (!std::regex_match(plain, parts, form))
    throw InputError(fmt::format("`{}`: cannot use '{}'", key, text), "write it as 2500, 400 GB/s or 650 TFLOP/s");
  const std::string number = replace_all(parts.str(1), ",", "") + parts.str(2);
  const double value = real_number(key, number, /*may_be_zero=*/false);
  const std::string unit = lower_case(parts.str(3));
  if (const size_t at = unit.find("flop"); at <= 1 && contains({"", "s", "/s", "s/s"}, unit.substr(at + 4))) {
    const size_t power = at == 0 ? 0 : std::string_view(" kmgtp").find(unit[0]);
    if (power != std::string::npos) return {value * std::pow(1000, power), "FLOP/s"};
  }
  const std::string amount = unit.ends_with("/s") || unit.ends_with("ps") ? unit.substr(0, unit.size() - 2) : unit;
  if (amount.size() <= 4 && (amount.ends_with('b') || amount.ends_with("bit")))
    return {bandwidth(key, number + parts.str(3).substr(0, amount.size())), "B/s"};
  return {value, unit};
}

std::vector<std::string> figures_with_floors() {
  std::vector<std::string> links = all_names<Collective>();
  links.emplace_back(kPairs);
  std::vector<std::string> names{kProducts, kMemoryBandwidth, kHostCopies};
  names.insert(names.end(), links.begin(), links.end());
  for (const std::string& link : links) names.push_back(link + kAcrossNodes);
  return names;
}

}  // namespace gradmark
