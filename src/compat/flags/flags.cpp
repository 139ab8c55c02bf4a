#include "compat/flags/flags.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text/text.h"

namespace gradmark {
namespace {

// Products of two flags must not overflow.
constexpr int64_t kLargestFlag = INT32_MAX;

template <class Number>
std::optional<Number> number_from(const Flags& flags, const std::string& name, Number least) {
  const auto value = parse_number<Number>(flags.text(name).value_or(""));
  if (value && (*value < least || *value > static_cast<Number>(kLargestFlag)))
    throw InputError(fmt::format("--{} cannot be {}", name, *value),
                     fmt::format("give it from {} to {}", least, kLargestFlag));
  return value;
}

}  // namespace

std::optional<std::string> Flags::text(const std::string& name) const {
  const Flag* flag = table->find(name);
  if (flag == nullptr) throw std::logic_error("there is no flag " + name);
  const auto value = given.contains(name) ? given.at(name) : flag->usual;
  return value == "" ? std::nullopt : value;
}

std::optional<int64_t> Flags::integer(const std::string& name, int64_t least) const {
  return number_from(*this, name, least);
}

std::optional<double> Flags::real(const std::string& name, double least) const {
  return number_from(*this, name, least);
}

void Flags::apply_treatments() {
  std::map<std::string, std::vector<std::string>> ignored;
  for (const auto& [name, value] : given) {
    const Flag& flag = *table->find(name);
    const std::string why(flag.row.text);
    if (flag.row.treatment == Treatment::kIgnored) ignored[why].push_back("--" + name);
    if (flag.row.treatment != Treatment::kRefused || value == flag.usual.value_or("")) continue;
    const Diagnostic advice = Diagnostic::from_text(why);
    throw InputError(fmt::format("--{}{} is refused: {}", name, value == "true" ? "" : "=" + value, advice.cause),
                     advice.remedy.empty() ? "leave it out" : advice.remedy);
  }
  for (const auto& [why, names] : ignored)
    notes.push_back(fmt::format("{} {} ignored: {}", join(names, ", "), names.size() == 1 ? "is" : "are", why));
}

std::string remedy_for_unknown(const FlagTable& table, const std::string& name) {
  std::vector<std::string> names;
  for (const Flag& flag : table.flags) names.insert(names.end(), flag.names.begin(), flag.names.end());
  const auto guess = closest(name, names);
  return guess ? fmt::format("did you mean --{}?", *guess) : fmt::format("`gradmark {} --help` lists them", table.tool);
}

}  // namespace gradmark
