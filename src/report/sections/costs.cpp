#include "report/sections/costs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/text/units.h"
#include "options/money.h"
#include "report/sections/common.h"

namespace gradmark {
namespace {

using Offers = std::vector<Offer>;

constexpr size_t kMostOffersDrawn = 200;

bool is_rankable(const Offer& offer) { return offer.per_hour && offer.is_comparable; }

Offers rankable(Offers offers) {
  std::erase_if(offers, [](const Offer& offer) { return !is_rankable(offer); });
  return offers;
}

Offer cheapest_of(const Offers& offers) {
  return std::ranges::min(offers, {}, [](const Offer& offer) { return offer.cost_of(1); });
}

Offer quickest_of(const Offers& offers) {
  return std::ranges::min(offers, {},
                          [](const Offer& offer) { return std::pair(offer.hours_for(1), offer.cost_of(1)); });
}

Figures figures_in(const Offers& offers) {
  Figures figures;
  for (const Offer& offer : offers) figures.push_back(offer.figure);
  return figures;
}

Estimate unit_cost(const Offer& offer) { return inverse_of(offer.figure->rate, offer.cost_of(1).value_or(0)); }

bool is_named(const Figure& figure, const std::string& name) {
  return figure.system == name || owner_of(*figure.result) == name || figure.result->machine.host == name;
}

class CostSection {
 public:
  CostSection(const Study& study, const PriceBook& prices, const CostQuestion& question)
      : study_(&study), question_(&question), currency_(prices.currency), samples_(question.job.samples) {}

  // The offers of one work.
  void add_work(const Offers& offers) {
    const Offers priced = rankable(offers);
    const std::string engine = ranking_engine(figures_in(priced.empty() ? offers : priced));
    for (const Offers& alike :
         group_by(offers, [](const Offer& offer) { return setting(offer.figure->settings, "engine"); })) {
      add_rows(alike);
      if (setting(alike[0].figure->settings, "engine") != engine) continue;
      work_ =
          study_->work_text(*alike[0].figure) + (alike.size() < offers.size() ? " with the " + engine + " engine" : "");
      keys_ = varying_keys(figures_in(alike));
      names_tariffs_ =
          std::ranges::any_of(alike, [](const Offer& one) { return one.per_hour && one.tariff != "on demand"; });
      find_cheapest(rankable(alike));
      if (question_->deadline_hours || question_->budget) decide(alike);
      weigh_buying(rankable(alike));
      if (!priced.empty() && section_.charts.size() <= kMostCharts)
        section_.charts.push_back(frontier_chart(rankable(alike)));
    }
  }

  void finish(Document& document) {
    section_.text = fmt::format(
        "The job is {}. Systems are compared only on the same work and engine. Time leaves out start-up, validation "
        "and saving.",
        question_->job.text.empty() ? "a million samples" : question_->job.text);
    if (!question_->job.text.empty()) costs_.title = "Time, cost and energy of " + question_->job.text;
    section_.tables.push_back(std::move(costs_));
    section_.tables.push_back(std::move(buying_));
    for (const auto& [kind, texts] : findings_) document.add_findings(kind, texts);
    document.add(std::move(section_));
  }

 private:
  std::string money(std::optional<double> amount) const { return format_money(amount.value_or(NAN), currency_); }
  std::string time_of(const Offer& offer) const { return format_seconds(offer.hours_for(samples_) * 3600); }
  std::string name_for(const Offer& offer) const {
    const std::string how = listed({names_tariffs_ ? offer.tariff : "", offer.figure->label(keys_)});
    return offer.figure->system + (how.empty() ? "" : " (" + how + ")");
  }

  // The named system's cheapest case at its first tariff, or with no name the first system's.
  std::optional<Offer> baseline_in(const Offers& offers) const {
    const auto first = std::ranges::find_if(offers, [&](const Offer& offer) {
      return !question_->baseline || is_named(*offer.figure, *question_->baseline);
    });
    if (first == offers.end()) return std::nullopt;
    Offers own = offers;
    std::erase_if(own, [&](const Offer& offer) {
      return offer.figure->system != first->figure->system || offer.tariff != first->tariff;
    });
    return first->per_hour ? cheapest_of(own) : quickest_of(own);
  }

  std::vector<bool> frontier_of(const Offers& offers) const {
    std::vector<TimeAndCost> choices;
    for (const Offer& offer : offers)
      choices.push_back(is_rankable(offer) ? TimeAndCost{offer.hours_for(samples_), offer.cost_of(samples_).value_or(0)}
                                           : TimeAndCost{INFINITY, INFINITY});
    return is_pareto_optimal(choices);
  }

  void add_rows(const Offers& offers) {
    const auto energy = [&](const Offer& offer) {
      return offer.watts ? std::optional(*offer.watts / 1000 * offer.hours_for(samples_)) : std::nullopt;
    };
    const auto over = [](std::optional<double> own, std::optional<double> base) {
      return own && base ? ratio_cell(*own / *base) : Cell();
    };
    const std::optional<Offer> base = baseline_in(offers);
    const std::vector<bool> frontier = frontier_of(offers);
    for (size_t i = 0; i < offers.size(); ++i) {
      const Offer& offer = offers[i];
      const bool is_base = base && base->figure == offer.figure && base->tariff == offer.tariff;
      costs_.rows.push_back({offer.figure->system, offer.figure->label(study_->distinguishing_keys()), offer.tariff,
                             money_cell(offer.per_hour, currency_), money_cell(offer.cost_of(1e6), currency_),
                             noun_of(offer.figure->unit), hours_cell(offer.hours_for(samples_)),
                             question_->job.text.empty() ? Cell() : money_cell(offer.cost_of(samples_), currency_),
                             figure_cell(energy(offer)), base ? over(offer.hours_for(1), base->hours_for(1)) : Cell(),
                             base ? over(offer.cost_of(1), base->cost_of(1)) : Cell(),
                             base && base->watts_of == offer.watts_of ? over(energy(offer), energy(*base)) : Cell(),
                             listed({is_base ? "baseline" : "", frontier[i] ? "frontier" : ""}), offer.basis,
                             offer.watts_of});
    }
  }

  void find_cheapest(Offers offers) {
    if (offers.empty()) return;
    const Offer best = cheapest_of(offers);
    std::erase_if(offers, [&](const Offer& offer) { return offer.figure->system == best.figure->system; });
    std::string text = fmt::format("For {}, {} {} {} per million {} ({} an hour for {}).", work_, name_for(best),
                                   offers.empty() ? "costs" : "is cheapest, at", money(best.cost_of(1e6)),
                                   noun_of(best.figure->unit), money(best.per_hour), best.basis);
    if (!question_->job.text.empty())
      text += fmt::format(" The job takes {} and costs {}.", time_of(best), money(best.cost_of(samples_)));
    if (!offers.empty()) {
      const Offer next = cheapest_of(offers);
      text += fmt::format(" The next system, {}, costs {}x as much.", next.figure->system,
                          format_figure(next.cost_of(1).value_or(0) / best.cost_of(1).value_or(1)));
      text += doubt_about_order(unit_cost(best), unit_cost(next));
    }
    findings_[offers.empty() ? "cost" : "cheapest"].push_back(std::move(text));
  }

  // What the confidence intervals leave open about the choice among these, which are within the limits.
  std::string doubts_about(Offers fit) const {
    const auto& deadline = question_->deadline_hours;
    const Offer best = deadline ? cheapest_of(fit) : quickest_of(fit);
    const Estimate hours = inverse_of(best.figure->rate, best.hours_for(samples_));
    const Estimate cost = inverse_of(best.figure->rate, best.cost_of(samples_).value_or(0));
    std::string text;
    if (hours.high > deadline.value_or(INFINITY))
      text += fmt::format(" It may miss the deadline, since its 95% CI reaches {}.",
                          hours_cell(hours.high.value_or(0)).text);
    if (cost.high > question_->budget.value_or(INFINITY))
      text += fmt::format(" It may exceed the budget, since its 95% CI reaches {}.", money(cost.high));
    std::erase_if(fit, [&](const Offer& offer) { return offer.figure->system == best.figure->system; });
    if (fit.empty()) return text;
    const Offer next = deadline ? cheapest_of(fit) : quickest_of(fit);
    const std::string doubt = deadline ? doubt_about_order(unit_cost(best), unit_cost(next))
                                       : doubt_about_order(inverse_of(best.figure->rate, best.hours_for(1)),
                                                           inverse_of(next.figure->rate, next.hours_for(1)));
    return doubt.empty() ? text : fmt::format("{} The next is {}.{}", text, name_for(next), doubt);
  }

  void decide(const Offers& all) {
    const auto& deadline = question_->deadline_hours;
    const auto& budget = question_->budget;
    const std::string limits =
        listed({deadline ? format_seconds(*deadline * 3600) : "", budget ? money(budget) : ""}, " and ");
    const Offers priced = rankable(all);
    Offers fit = priced;
    std::erase_if(fit, [&](const Offer& offer) {
      return offer.hours_for(samples_) > deadline.value_or(INFINITY) ||
             offer.cost_of(samples_) > budget.value_or(INFINITY);
    });
    const auto outcome = [&](const char* how, const Offer& offer) {
      return fmt::format("the {} is {}, which takes {}{}", how, name_for(offer), time_of(offer),
                         offer.per_hour ? " and costs " + money(offer.cost_of(samples_)) : "");
    };
    const auto best_of = [&](const Offers& offers, bool cheapest, bool fastest) {
      return listed({cheapest ? outcome("cheapest", cheapest_of(offers)) : "",
                     fastest ? outcome("fastest", quickest_of(offers)) : ""},
                    "; ");
    };
    std::string text;
    if (priced.empty()) {
      text = fmt::format("no system has a price to choose by; {}.", outcome("fastest", quickest_of(all)));
    } else if (fit.empty()) {
      text = fmt::format("no system does the job within {}; {}.", limits,
                         best_of(priced, budget.has_value(), deadline.has_value()));
    } else {
      text = fmt::format("within {}, {}.", limits, best_of(fit, deadline.has_value(), budget.has_value()));
      text += doubts_about(fit);
    }
    if (!priced.empty() && std::ranges::any_of(all, [](const Offer& offer) { return !offer.per_hour; }))
      text += " Systems with no price were not considered.";
    findings_["decision"].push_back(fmt::format("For {}, {}", work_, text));
  }

  // Each owned system against renting the like, and against the cheapest rent of any system for the same work.
  void weigh_buying(const Offers& offers) {
    Offers rents = offers;
    std::erase_if(rents, [](const Offer& offer) { return offer.owned.has_value(); });
    if (rents.empty()) return;
    const Offer cheapest_rent = cheapest_of(rents);
    Offers purchases = offers;
    std::erase_if(purchases, [](const Offer& offer) { return !offer.owned; });
    for (const Offers& own : group_by(purchases, [](const Offer& offer) { return offer.figure->system; })) {
      const Offer bought = cheapest_of(own);
      const auto like = std::ranges::find(rents, bought.figure, &Offer::figure);
      if (like != rents.end()) add_break_even(bought, *like);
      if (like == rents.end() || cheapest_rent.cost_of(1) < like->cost_of(1)) add_break_even(bought, cheapest_rent);
    }
  }

  void add_break_even(const Offer& bought, const Offer& rented) {
    const Ownership owned = bought.owned.value_or(Ownership());
    // What it costs to rent the work that the owned system does in an hour.
    const auto rent = rented.cost_of(bought.figure->rate.value * 3600);
    const auto hours = break_even_hours(owned, rent.value_or(0));
    const auto share = hours ? std::optional(*hours / owned.lifetime_hours) : std::nullopt;
    std::string verdict = "never pays off, since its electricity costs more than the rent";
    if (hours && share) {
      verdict = fmt::format("{} {} hours of work, {} of its lifetime",
                            *share <= 1 ? "pays off after" : "never pays off, since that takes", format_figure(*hours),
                            format_percent(*share));
    }
    buying_.rows.push_back({bought.figure->system, work_, name_for(rented), money_cell(owned.purchase, currency_),
                            money_cell(rent, currency_), figure_cell(hours), share_cell(share),
                            share && *share <= 1 ? "yes" : "no"});
    // Against its own like, the answer is the same for every work.
    if (!weighed_
             .insert(fmt::format("{} {} {} {}", bought.figure->system, rented.figure->system, rented.tariff, verdict))
             .second)
      return;
    findings_["buy or rent"].push_back(fmt::format("For {}, buying {} in place of renting {} {}.", work_,
                                                   bought.figure->system, name_for(rented), verdict));
  }

  Chart frontier_chart(const Offers& offers) const {
    const std::vector<bool> frontier = frontier_of(offers);
    std::vector<size_t> order(offers.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return std::pair(!frontier[i], offers[i].cost_of(1)); });
    if (order.size() > kMostOffersDrawn) order.erase(order.begin() + kMostOffersDrawn, order.end());

    const double longest =
        offers[std::ranges::max(order, {}, [&](size_t i) { return offers[i].hours_for(1); })].hours_for(samples_);
    const double scale = longest < 2 ? 60 : 1;
    const Figure& first = *offers[0].figure;
    const std::string job = question_->job.text.empty() ? "a million " + noun_of(first.unit) : question_->job.text;
    Chart chart{"frontier",
                fmt::format("{}: cost and time of {}", heading_for(first), job),
                shared_by(figures_in(offers)) +
                    ". Rings mark the Pareto frontier: nothing else is both faster and cheaper. Whiskers are 95% CIs.",
                {{"x", longest < 2 ? "time (minutes)" : "time (hours)"},
                 {"y", fmt::format("cost ({})", currency_.empty() ? "the prices' currency" : currency_)}}};
    if (order.size() < offers.size())
      chart.subtitle +=
          fmt::format(" The cheapest {} of {} are drawn.", order.size(), format_count(std::ssize(offers)));
    if (const auto& deadline = question_->deadline_hours) chart.options["deadline"] = *deadline * scale;
    chart.options["budget"] = question_->budget;
    std::set<std::string> named;
    for (const size_t i : order) {
      const Offer& offer = offers[i];
      if (named.size() < kMostSeries - 1) named.insert(offer.figure->system);
      const Estimate time = inverse_of(offer.figure->rate, offer.hours_for(samples_) * scale);
      const Estimate cost = inverse_of(offer.figure->rate, offer.cost_of(samples_).value_or(0));
      const std::string interval = cost.low ? fmt::format(" (95% CI {} to {})", money(cost.low), money(cost.high)) : "";
      chart.data.push_back({{"role", frontier[i] ? "frontier" : "beaten"},
                            {"series", named.contains(offer.figure->system) ? offer.figure->system : "others"},
                            {"x", time.value},
                            {"left", time.low},
                            {"right", time.high},
                            {"y", cost.value},
                            {"low", cost.low},
                            {"high", cost.high},
                            {"text", frontier[i] && chart.data.size() < 6 ? Json(name_for(offer)) : Json()},
                            {"tip", fmt::format("{}\n{} and {}{}\n{}", name_for(offer), time_of(offer),
                                                money(cost.value), interval, offer.basis)}});
      if (chart.commands.size() < kMostBars) chart.commands.push_back(offer.figure->command);
    }
    return chart;
  }

  const Study* study_;
  const CostQuestion* question_;
  std::string currency_;
  double samples_;
  // Of the work at hand: its name, and the settings that vary in it.
  std::string work_;
  Keys keys_;
  bool names_tariffs_ = false;

  Section section_{"Cost"};
  DataTable costs_{"costs",
                   "Time, cost and energy of a million samples",
                   {{"system"},
                    {"case"},
                    {"tariff", "pricing"},
                    {"per_hour", "price/h"},
                    {"per_million", "cost/1M"},
                    {"samples", "unit"},
                    {"hours", "job time"},
                    {"job_cost", "job cost"},
                    {"kwh", "energy (kWh)"},
                    {"relative_time"},
                    {"relative_cost"},
                    {"relative_energy"},
                    {"mark", "note"},
                    {"basis"},
                    {"energy_basis"}}};
  DataTable buying_{"break-even",
                    "Buying against renting",
                    {{"system", "buy"},
                     {"work"},
                     {"against", "or rent"},
                     {"purchase"},
                     {"rent_per_hour", "rent for an hour's work"},
                     {"hours", "break-even hours"},
                     {"utilization", "break-even utilisation"},
                     {"pays_off"}}};
  std::map<std::string, std::vector<std::string>> findings_;
  std::set<std::string> weighed_;
};

void check_baseline(const Figures& figures, const std::string& name) {
  if (std::ranges::any_of(figures, [&](const Figure* figure) { return is_named(*figure, name); })) return;
  std::vector<std::string> names;
  for (const Figures& own : group_by(figures, &Figure::system)) names.push_back(own[0]->system);
  names.resize(std::min(names.size(), kMostBars));
  throw InputError(fmt::format("--baseline: no valid result is of a system '{}'", name),
                   "give one of: " + join(names, ", "));
}

}  // namespace

void add_costs(Document& document, const Study& study, const PriceBook& prices, const CostQuestion& question) {
  Figures figures = study.plain_figures();
  // Nobody buys a machine to read data with no model, unless that is all there is.
  const auto reads_only = [](const Figure* figure) { return figure->result->settings.mode == Mode::kData; };
  if (!std::ranges::all_of(figures, reads_only)) std::erase_if(figures, reads_only);
  if (question.baseline) check_baseline(study.figures(), *question.baseline);
  Offers offers;
  std::set<std::string> unpriced;
  int64_t other_units = 0;
  for (const Figure* figure : figures) {
    if (!question.job.noun.empty() && question.job.noun != noun_of(figure->unit)) {
      ++other_units;
      continue;
    }
    const Offers own = latest_offers(*figure, study, prices, question);
    if (!own[0].per_hour) unpriced.insert(figure->system);
    offers.insert(offers.end(), own.begin(), own.end());
  }
  std::vector<std::string> warnings = prices.warnings;
  for (std::string& warning : warnings) warning = fmt::format("Prices: {}.", warning);
  if (other_units > 0)
    warnings.push_back(fmt::format("The job counts {}, so it leaves out {} in other units.", question.job.noun,
                                   format_count(other_units, "result")));
  if (std::ranges::any_of(offers, [](const Offer& offer) { return !offer.is_comparable; }))
    warnings.emplace_back(
        "Spot prices are listed but not ranked; to allow for interruptions, give --interruptions, --checkpoint-every "
        "and --restart.");
  const bool any_price = std::ranges::any_of(offers, [](const Offer& offer) { return offer.basis != "no price"; });
  if (any_price && !unpriced.empty()) {
    warnings.push_back(
        fmt::format("There is no cost for some cases of {}{}.", *unpriced.begin(),
                    unpriced.size() > 1 ? " and " + format_count(std::ssize(unpriced) - 1, "other system") : ""));
  }
  document.add_findings("warning", warnings);
  if (!any_price && question.job.text.empty() && !question.baseline) return;

  std::vector<Offers> works = group_by(offers, [](const Offer& offer) { return work_of(offer.figure->settings); });
  // Where there are systems to choose from comes first.
  std::ranges::stable_partition(
      works, [](const Offers& work) { return work.front().figure->system != work.back().figure->system; });
  CostSection section(study, prices, question);
  for (const Offers& work : works) section.add_work(work);
  section.finish(document);
}

}  // namespace gradmark
