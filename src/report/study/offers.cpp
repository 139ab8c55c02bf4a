#include "report/study/offers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "options/money.h"

namespace gradmark {
namespace {

// "1,281,167", "1.5e9", "5M".
std::optional<double> count_in(std::string word) {
  const std::vector<std::string> groups = split(word.substr(0, word.find('.')), ',');
  for (size_t i = 1; i < groups.size(); ++i) {
    if (groups[i].size() != 3) return std::nullopt;
  }
  std::erase_if(word, [](char c) { return c == ',' || c == '_'; });
  const size_t power = word.empty() ? std::string::npos : std::string_view("kmbt").find(word.back());
  if (power != std::string::npos) word.pop_back();
  const auto number = parse_number<double>(word);
  if (!number || !(*number > 0) || *number > 1e18) return std::nullopt;
  return *number * (power == std::string::npos ? 1 : std::pow(1000, power + 1));
}

std::string with_source(const std::string& basis, const std::string& source) {
  return source.empty() ? basis : fmt::format("{}: {}", basis, source);
}

// The parts of an offer that come from the price alone. Throws Error if that does not cover what the result ran on.
std::vector<Offer> tariffs_for(const Result& result, const SystemPrices& prices, const CostQuestion& question) {
  std::vector<Offer> offers;
  const int machines = machines_of(result);
  const auto add = [&](const std::string& tariff, HourlyPrice price, const std::string& source) -> Offer& {
    price.currency = prices.currency;
    const Cost cost = cost_at(price, result);
    return offers.emplace_back(
        Offer{.tariff = tariff, .per_hour = cost.per_hour, .basis = with_source(cost.basis.value_or(""), source)});
  };
  if (prices.on_demand) add("on demand", *prices.on_demand, prices.on_demand_source);
  if (const auto& owned = prices.owned) {
    const std::string power = prices.watts
                                  ? fmt::format("{} an hour for {} W", format_money(owned->running, prices.currency),
                                                format_figure(*prices.watts))
                                  : "power not counted";
    add("owned", {.machine = owned->per_hour(question.utilization)},
        fmt::format("{} over {:.3g} years at {} use, {}", format_money(owned->purchase, prices.currency),
                    owned->lifetime_hours / kHoursInYear, format_percent(question.utilization), power))
        .owned = Ownership{owned->purchase * machines, owned->lifetime_hours, owned->running * machines};
  }
  if (prices.spot) {
    Offer& offer = add("spot", *prices.spot, prices.spot_source);
    if (prices.on_demand && offer.per_hour > offers[0].per_hour) offer.basis += ", dearer than on demand";
    offer.is_comparable = question.interruptions.has_value();
    if (const auto stated =
            question.interruptions ? std::optional(with_interval(*question.interruptions, machines)) : std::nullopt) {
      offer.stretch = interruption_overhead(*stated, machines);
      offer.basis +=
          fmt::format(", {:.3g}x as long for {:g} interruptions an hour, a checkpoint every {} and {} to restart",
                      offer.stretch, stated->per_hour, format_seconds(stated->checkpoint_hours * 3600),
                      format_seconds(stated->restart_hours * 3600));
    } else {
      offer.basis += ", with no allowance for interruptions";
    }
  }
  return offers;
}

SystemPrices run_price_of(const Result& result) {
  SystemPrices prices;
  try {
    if (result.settings.system.price) {
      prices.on_demand = parse_hourly_price(*result.settings.system.price);
      prices.currency = prices.on_demand->currency;
    } else if (result.cost.per_hour > 0) {
      prices.on_demand = {.machine = result.cost.per_hour.value_or(0) / machines_of(result)};
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("a result of {}: {}", owner_of(result), error.what()), "give --price or --prices");
  }
  return prices;
}

const SystemPrices* prices_named(const std::vector<SystemPrices>& given, const Result& result) {
  for (const std::string& name : {owner_of(result), result.machine.host}) {
    auto found = std::ranges::find(given, name, &SystemPrices::label);
    if (found == given.end())
      found = std::ranges::find(given, lower_case(name), [](const SystemPrices& one) { return lower_case(one.label); });
    if (found != given.end() && !name.empty()) return &*found;
  }
  return nullptr;
}

void check_instance(const SystemPrices& prices, const Result& result) {
  const bool used_gpus =
      result.on_gpu() || (result.throughput && result.settings.device.kind == DeviceSpec::Kind::kCuda);
  if (!prices.accelerators || !used_gpus) return;
  const double used = static_cast<double>(result.settings.ranks.value_or(1)) / machines_of(result);
  if (used <= std::ceil(*prices.accelerators)) return;
  throw InputError(
      fmt::format("{} ran on {:g} GPUs a machine, and the instance {} has {:g}", owner_of(result), used,
                  split(prices.on_demand_source, ' ')[0], *prices.accelerators),
      std::string("name the right instance; where GPUs are sold apart, add them, as in n1-standard-8+T4:1") +
          (result.ranks.empty() ? "; a log counts as one machine's, so for several give --price PRICE/gpu" : ""));
}

void settle_currency(PriceBook& book) {
  for (const SystemPrices& prices : book.of_result) book.currency = one_currency(book.currency, prices.currency);
  const auto is_unmarked = [](const SystemPrices& one) {
    return one.currency.empty() && (one.on_demand || one.spot || one.owned);
  };
  if (!book.currency.empty() && std::ranges::any_of(book.of_result, is_unmarked))
    book.warnings.push_back(fmt::format("some prices name no currency, and are taken to be in {}", book.currency));
  for (SystemPrices& prices : book.of_result) prices.currency = book.currency;
}

}  // namespace

JobSize parse_job(std::string_view text) {
  std::vector<std::string> words = split_words(lower_case(text));
  JobSize job{.samples = 1, .text = std::string(trim(text))};
  if (words.size() > 3 && (words[1] == "epochs" || words[1] == "epoch") && words[2] == "of") {
    job.samples = count_in(words[0]).value_or(0);
    words.erase(words.begin(), words.begin() + 3);
  }
  const std::map<std::string, double> scales{{"thousand", 1e3}, {"million", 1e6}, {"billion", 1e9}, {"trillion", 1e12}};
  if (words.size() > 1 && scales.contains(words[1])) {
    job.samples *= scales.at(words[1]);
    words.erase(words.begin() + 1);
  }
  job.samples *= words.empty() ? 0 : count_in(words[0]).value_or(0);
  if (words.size() == 2) job.noun = words[1];
  const std::set<std::string> nouns{"", "samples", "images", "tokens", "sequences", "frames"};
  if (job.samples <= 0 || words.size() > 2 || !nouns.contains(job.noun)) {
    throw InputError(fmt::format("--job: cannot use '{}'", text),
                     R"(write it as "90 epochs of 1281167", "5M images" or "2e9 tokens")");
  }
  if (job.noun == "samples") job.noun.clear();
  return job;
}

PriceBook own_prices(const std::vector<Result>& results) {
  PriceBook book;
  for (const Result& result : results) book.of_result.push_back(run_price_of(result));
  settle_currency(book);
  return book;
}

PriceBook price_results(std::vector<Result>& results, const std::vector<SystemPrices>& given,
                        const CostQuestion& question) {
  PriceBook book;
  std::set<const SystemPrices*> used;
  std::map<std::pair<std::string, std::string>, const SystemPrices*> known;
  const auto for_all = std::ranges::find(given, "", &SystemPrices::label);
  std::vector<bool> is_new;
  for (const Result& result : results) {
    const auto [entry, is_first] = known.try_emplace({owner_of(result), result.machine.host});
    if (is_first) entry->second = prices_named(given, result);
    const SystemPrices* named = entry->second;
    used.insert(named);
    SystemPrices prices = named != nullptr ? *named : SystemPrices();
    is_new.push_back(prices.on_demand || prices.spot || for_all != given.end() || prices.owned);
    // A row that gives only a purchase, or watts, leaves the rent to what else there is.
    if (!prices.on_demand && !prices.spot) {
      SystemPrices rent = for_all != given.end() ? *for_all : run_price_of(result);
      rent.owned = prices.owned;
      rent.watts = prices.watts;
      rent.currency = one_currency(rent.currency, prices.currency);
      prices = std::move(rent);
    }
    check_instance(prices, result);
    book.of_result.push_back(std::move(prices));
  }
  settle_currency(book);
  book.currency = one_currency(book.currency, question.budget_currency);
  for (const SystemPrices& prices : given) {
    if (!prices.label.empty() && !used.contains(&prices))
      book.warnings.push_back(
          fmt::format("no result has the label or host '{}', so its price is not used", prices.label));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    Result& result = results[i];
    if (!is_new[i]) continue;
    result.cost = {};
    if (!result.throughput || result.settings.mode == Mode::kProbe || result.settings.mode == Mode::kCheckpoint)
      continue;
    const Figure alone{{&result}, {}, {result.throughput->value}};
    const Offer first = offers_for(alone, book.of_result[i], question).front();
    if (first.per_hour)
      result.cost = {first.per_hour, fmt::format("{}, {}", first.tariff, first.basis), first.cost_of(1e6)};
  }
  return book;
}

std::vector<Offer> offers_for(const Figure& figure, const SystemPrices& prices, const CostQuestion& question) {
  const Result& result = *figure.result;
  std::vector<Offer> offers;
  try {
    offers = tariffs_for(result, prices, question);
    if (offers.empty()) offers.push_back({.basis = "no price"});
  } catch (const Error& error) {
    offers = {{.basis = error.what()}};
  }
  double watts = 0;
  for (const Result* run : figure.runs)
    watts += run->telemetry.watts.value_or(NAN) / static_cast<double>(figure.runs.size());
  for (Offer& offer : offers) {
    offer.figure = &figure;
    if (watts > 0) {
      offer.watts = watts;
      offer.watts_of = "measured: " + result.telemetry.watts_of.value_or("the devices");
    } else if (prices.watts) {
      offer.watts = *prices.watts * machines_of(result);
      offer.watts_of = "stated: the whole machine";
    }
  }
  return offers;
}

std::vector<Offer> latest_offers(const Figure& figure, const Study& study, const PriceBook& prices,
                                 const CostQuestion& question) {
  std::vector<Offer> own;
  for (auto run = figure.runs.rbegin(); run != figure.runs.rend() && (own.empty() || !own[0].per_hour); ++run)
    own = offers_for(figure, prices.of_result.at(study.index_of(**run)), question);
  return own;
}

}  // namespace gradmark
