#include "report/prices/own_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>

#include "base/contains.h"
#include "base/error.h"
#include "base/text/text.h"
#include "options/money.h"
#include "report/prices/numbers.h"

namespace gradmark {
namespace {

enum class Field : uint8_t { kLabel, kOnDemand, kSpot, kPurchase, kLifetime, kWatts, kElectricity, kCurrency };

struct FieldSpelling {
  const char* name;
  // Column keys.
  const char* keys;
  // What may follow a number, or stand in a heading's brackets, with its factor. The first is the default.
  std::vector<std::pair<std::string, double>> units;
};

const std::array<FieldSpelling, 8>& field_spellings() {
  static const std::vector<std::pair<std::string, double>> hourly{{"hour", 1}, {"hr", 1}, {"h", 1}};
  static const std::array<FieldSpelling, 8> spellings{{
      {"label", "label system name host"},
      {"on_demand", "ondemand ondemandprice ondemandperhour price priceperhour perhour hourly hourlyprice", hourly},
      {"spot", "spot spotprice spotperhour", hourly},
      {"purchase", "purchase purchaseprice"},
      {"lifetime",
       "lifetime lifetimeyears",
       {{"years", kHoursInYear},
        {"year", kHoursInYear},
        {"y", kHoursInYear},
        {"months", kHoursInYear / 12},
        {"hours", 1},
        {"h", 1}}},
      {"watts", "watts watt power", {{"watts", 1}, {"kw", 1000}, {"w", 1}}},
      {"electricity", "electricity electricityprice electricityperkwh", {{"kwh", 1}}},
      {"currency", "currency"},
  }};
  return spellings;
}

const FieldSpelling& spelling_of(Field field) { return field_spellings().at(static_cast<size_t>(field)); }

struct WrittenAmount {
  Money money;
  std::optional<double> factor;
};

// "€ 0,30/kWh", "36 months", or a heading's "EUR per hour".
WrittenAmount take_apart(std::string_view written, Field field) {
  WrittenAmount amount;
  std::string text(trim(written));
  for (const auto& [unit, factor] : spelling_of(field).units) {
    if (!lower_case(text).ends_with(unit)) continue;
    amount.factor = factor;
    text = std::string(trim(text.substr(0, text.size() - unit.size())));
    if (text.ends_with('/')) text.pop_back();
    if (lower_case(text).ends_with("per")) text.resize(text.size() - 3);
    break;
  }
  amount.money = split_money(text);
  return amount;
}

bool means_nothing(const std::string& cell) {
  constexpr std::array kNothing{"", "-", "–", "—", "n/a", "na", "none", "null"};
  return contains(kNothing, lower_case(cell));
}

bool is_by_use(const std::string& cell) {
  const std::string lower = lower_case(cell);
  return lower.find("/gpu") != std::string::npos || lower.find("/core") != std::string::npos;
}

class OwnFormat {
 public:
  explicit OwnFormat(const Sheet& sheet) : sheet_(&sheet) {
    for (const auto& [key, heading] : sheet.headings) {
      try {
        add_column(key, heading);
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}, column '{}': {}", sheet.file.string(), heading, error.what()),
                         error.remedy());
      }
    }
    if (sheet.separator == ',' || sheet.separator == 0) style_.presume_decimal_point();
  }

  std::vector<SystemPrices> read() {
    each_record([&](const SheetRecord& record) {
      for (const auto& [field, column] : columns_) {
        if (field != Field::kLabel) style_.learn(take_apart(cell(record, field), field).money.number);
      }
    });
    std::vector<SystemPrices> systems;
    each_record([&](const SheetRecord& record) {
      SystemPrices system = system_in(record);
      if (std::ranges::count(systems, system.label, &SystemPrices::label) > 0)
        throw InputError(fmt::format("'{}' has a row above", system.label), "put all of a system's prices in one row");
      systems.push_back(std::move(system));
    });
    for (SystemPrices& system : systems) system.currency = currency_;
    return systems;
  }

 private:
  struct Column {
    std::string key;
    std::optional<double> factor;
  };

  void add_column(const std::string& key, const std::string& heading) {
    std::vector<std::string> names;
    for (size_t index = 0; index < field_spellings().size(); ++index) {
      const auto field = static_cast<Field>(index);
      names.emplace_back(spelling_of(field).name);
      if (!contains(split_words(spelling_of(field).keys), key)) continue;
      // Beside `label`, a column of names or hosts is only a remark.
      if (field == Field::kLabel && key != "label" && sheet_->headings.contains("label") && sheet_->separator != 0)
        return;
      const size_t open = std::min(heading.find_first_of("(["), heading.size());
      const std::string inside = open < heading.size() ? heading.substr(open + 1) : "";
      const WrittenAmount unit = take_apart(inside.substr(0, inside.find_first_of(")]")), field);
      if (field != Field::kLabel && !unit.money.number.empty())
        throw InputError(fmt::format("that is not a unit of {}", names.back()), "docs/cost.md lists the units");
      currency_ = one_currency(currency_, unit.money.currency);
      if (!columns_.emplace(field, Column{key, unit.factor}).second)
        throw InputError(fmt::format("another column gives {} too", names.back()), "keep one of them");
      return;
    }
    // Other columns are the user's own, unless they look like a slip that would lose a price.
    const auto guess = key.size() > 3 && !key.starts_with("note") ? closest(key, names) : std::nullopt;
    const auto starts_it = [&](std::string name) { return std::erase(name, '_'), key.starts_with(name); };
    if (const auto like = std::find_if(names.begin() + 1, names.end(), starts_it); guess || like != names.end())
      throw InputError("it is not known", fmt::format("did you mean {}? If not, rename it", guess ? *guess : *like));
  }

  void each_record(const std::function<void(const SheetRecord&)>& work) const {
    for (const SheetRecord& record : sheet_->records) {
      try {
        work(record);
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", sheet_->where(record), error.what()), error.remedy());
      }
    }
  }

  std::string cell(const SheetRecord& record, Field field) const {
    const std::string text = columns_.contains(field) ? record.get(columns_.at(field).key) : "";
    return field != Field::kLabel && means_nothing(text) ? "" : text;
  }

  std::optional<double> number(const SheetRecord& record, Field field) {
    const std::string text = cell(record, field);
    if (text.empty()) return std::nullopt;
    const WrittenAmount amount = take_apart(text, field);
    currency_ = one_currency(currency_, amount.money.currency);
    const auto& units = spelling_of(field).units;
    const double value = style_.read(amount.money.number);
    if (value == 0 && field != Field::kElectricity)
      throw InputError(fmt::format("{} is 0", spelling_of(field).name), "leave the cell empty if it is not known");
    return value * amount.factor.value_or(columns_.at(field).factor.value_or(units.empty() ? 1 : units[0].second));
  }

  std::optional<HourlyPrice> hourly(const SheetRecord& record, Field field) {
    std::string text = cell(record, field);
    if (!is_by_use(text)) {
      const auto amount = number(record, field);
      return amount ? std::optional(HourlyPrice{.machine = amount}) : std::nullopt;
    }
    std::vector<std::string> terms = split(text, '+');
    for (std::string& term : terms) {
      const size_t slash = std::min(term.find('/'), term.size());
      const Money money = split_money(term.substr(0, slash));
      currency_ = one_currency(currency_, money.currency);
      style_.learn(money.number);
      term.replace(0, slash, fmt::format("{}", style_.read(money.number)));
    }
    return parse_hourly_price(join(terms, "+"));
  }

  void note_currency(const std::string& text) {
    const Money money = split_money(text);
    if (!money.number.empty())
      throw InputError(fmt::format("'{}' is not a known currency", text), "write it as USD or EUR");
    currency_ = one_currency(currency_, money.currency);
  }

  SystemPrices system_in(const SheetRecord& record) {
    note_currency(cell(record, Field::kCurrency));
    SystemPrices system{.label = cell(record, Field::kLabel),
                        .on_demand = hourly(record, Field::kOnDemand),
                        .spot = hourly(record, Field::kSpot),
                        .watts = number(record, Field::kWatts)};
    const auto purchase = number(record, Field::kPurchase);
    const auto lifetime = number(record, Field::kLifetime);
    const auto electricity = number(record, Field::kElectricity);
    if (system.label.empty()) throw InputError("there is no label", "give the run's --label, or its host's name");
    if (purchase) {
      if (!lifetime) throw InputError("a purchase needs a lifetime", "add it, in years");
      if (*lifetime > 30 * kHoursInYear)
        throw InputError("the lifetime is over 30 years", "a bare number is years; write others as '36 months'");
      if (system.watts.has_value() != electricity.has_value())
        throw InputError("a purchase needs both watts and electricity, or neither", "add the one that is missing");
      system.owned = Ownership{*purchase, *lifetime, system.watts.value_or(0) / 1000 * electricity.value_or(0)};
    }
    if (!system.on_demand && !system.spot && !system.owned && !system.watts) {
      throw InputError(fmt::format("'{}' has no price", system.label),
                       "give on_demand, spot or purchase, or delete the row");
    }
    return system;
  }

  const Sheet* sheet_;
  std::map<Field, Column> columns_;
  NumberStyle style_;
  std::string currency_;
};

}  // namespace

std::vector<std::string> label_keys() { return split_words(spelling_of(Field::kLabel).keys); }

std::vector<SystemPrices> prices_in(const Sheet& sheet) { return OwnFormat(sheet).read(); }

}  // namespace gradmark
