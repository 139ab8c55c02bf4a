#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/cost/checkpoint_cost.h"
#include "report/prices/price_list.h"
#include "report/study/study.h"

// What each figure costs, in each way that its system can be paid for.
namespace gradmark {

struct JobSize {
  double samples = 1e6;
  // Such as "tokens", if it names what it counts.
  std::string noun;
  // As it was given. Empty for the default.
  std::string text;
};

// "90 epochs of 1281167", "2e9 tokens", "5M". Throws InputError.
JobSize parse_job(std::string_view text);

struct CostQuestion {
  JobSize job;
  std::optional<StatedInterruptions> stated;
  // For spot prices: as stated, and where that is not all, with the slowest checkpoints among the results.
  std::optional<Interruptions> interruptions;
  double utilization = 1;
  std::optional<std::string> baseline;
  std::optional<double> deadline_hours, budget;
  std::string budget_currency;
};

// The prices of each result, in order. A result has those of its label, of its host, for all, or its own --price.
struct PriceBook {
  std::vector<SystemPrices> of_result;
  std::string currency;
  std::vector<std::string> warnings;
};

// Also sets the cost of each result that `given` covers. Throws InputError if currencies are mixed.
PriceBook price_results(std::vector<Result>& results, const std::vector<SystemPrices>& given,
                        const CostQuestion& question);
// From the prices that they were run with.
PriceBook own_prices(const std::vector<Result>& results);

struct Offer {
  const Figure* figure = nullptr;
  // "on demand", "spot" or "owned". Empty if the system has no price.
  std::string tariff;
  std::optional<double> per_hour;
  std::string basis;
  // By interruptions.
  double stretch = 1;
  // Not a spot price that allows for no interruptions.
  bool is_comparable = true;
  std::optional<Ownership> owned;
  std::optional<double> watts;
  std::string watts_of;

  double hours_for(double samples) const { return samples / figure->rate.value / 3600 * stretch; }
  std::optional<double> cost_of(double samples) const {
    return per_hour ? std::optional(*per_hour * hours_for(samples)) : std::nullopt;
  }
};

// At least one.
std::vector<Offer> offers_for(const Figure& figure, const SystemPrices& prices, const CostQuestion& question);
// Repeats may have been run at other prices, and the latest that has one counts. `prices` are of the study's runs.
std::vector<Offer> latest_offers(const Figure& figure, const Study& study, const PriceBook& prices,
                                 const CostQuestion& question);

}  // namespace gradmark
