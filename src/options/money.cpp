#include "options/money.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace gradmark {
namespace {

struct CurrencySign {
  std::string_view sign;
  const char* currency;
};

// A sign comes before any that it ends with.
constexpr auto kCurrencySigns = std::to_array<CurrencySign>({{"us$", "USD"},
                                                             {"ca$", "CAD"},
                                                             {"c$", "CAD"},
                                                             {"au$", "AUD"},
                                                             {"a$", "AUD"},
                                                             {"r$", "BRL"},
                                                             {"$", "$"},
                                                             {"€", "EUR"},
                                                             {"£", "GBP"},
                                                             {"₹", "INR"},
                                                             {"₩", "KRW"},
                                                             {"¥", "¥"},
                                                             {"zł", "PLN"}});
constexpr std::string_view kCurrencyCodes =
    "USD EUR GBP JPY CNY INR KRW CHF CAD AUD NZD SGD HKD TWD SEK NOK DKK PLN CZK HUF BRL MXN ZAR ILS AED SAR TRY";

bool is_signed_as(const std::string& sign, const std::string& code) {
  return (sign == "$" && code.ends_with('D') && code != "AED") || (sign == "¥" && (code == "JPY" || code == "CNY"));
}

}  // namespace

Money split_money(std::string_view text) {
  text = trim(text);
  const std::string lower = lower_case(text);
  const auto without = [&](std::string_view mark) -> std::optional<std::string> {
    if (lower.starts_with(mark)) return std::string(trim(text.substr(mark.size())));
    if (lower.ends_with(mark)) return std::string(trim(text.substr(0, text.size() - mark.size())));
    return std::nullopt;
  };
  for (const CurrencySign& known : kCurrencySigns) {
    if (const auto number = without(known.sign)) return {*number, known.currency};
  }
  static const std::vector<std::string> codes = split_words(kCurrencyCodes);
  for (const std::string& code : codes) {
    if (const auto number = without(lower_case(code))) return {*number, code};
  }
  return {std::string(text), ""};
}

std::optional<std::string> common_currency(const std::string& a, const std::string& b) {
  if (a == b || b.empty() || is_signed_as(b, a)) return a;
  return a.empty() || is_signed_as(a, b) ? std::optional(b) : std::nullopt;
}

std::string format_money(double amount, const std::string& currency) {
  std::string number = amount >= 1 && amount < 999.995 ? fmt::format("{:.2f}", amount) : format_figure(amount);
  if (amount > 0 && amount < 1 && number.size() > 4 && number.ends_with('0')) number.pop_back();
  if (currency == "$" || currency == "USD") return "$" + number;
  if (currency == "EUR") return "€" + number;
  if (currency == "GBP") return "£" + number;
  return currency.empty() ? number : number + " " + currency;
}

HourlyPrice parse_hourly_price(std::string_view text) {
  const auto refuse = [&](std::string_view why) {
    return InputError(fmt::format("cannot use the price '{}': {}", text, why),
                      "write an hour's price as 3.06 for each machine, or as 2.20/gpu+0.03/core");
  };
  HourlyPrice price;
  for (const std::string& term : split(text, '+')) {
    std::vector<std::string> parts = split(term, '/');
    const Money money = split_money(parts.empty() ? "" : parts[0]);
    const auto amount = parse_number<double>(money.number);
    if (!amount || !std::isfinite(*amount) || *amount <= 0 || *amount > 1e15)
      throw refuse("it is not an amount above zero");
    std::optional<double>* part = &price.machine;
    for (size_t i = 1; i < parts.size(); ++i) {
      const std::string unit = lower_case(trim(parts[i]));
      if (unit == "h" || unit == "hr" || unit == "hour" || unit == "machine") continue;
      if (part != &price.machine || (unit != "gpu" && unit != "core"))
        throw refuse(fmt::format("nothing is billed by /{}", unit));
      part = unit == "gpu" ? &price.gpu : &price.core;
    }
    if (*part) throw refuse("it prices one thing twice");
    *part = amount;
    const auto currency = common_currency(price.currency, money.currency);
    if (!currency) throw refuse("it mixes currencies");
    price.currency = *currency;
  }
  return price;
}

}  // namespace gradmark
