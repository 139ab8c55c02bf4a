#include "report/sections/serving.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/contains.h"
#include "base/text/units.h"
#include "options/money.h"
#include "report/sections/common.h"
#include "report/study/serving_choice.h"
#include "report/tables/cells.h"
#include "report/tables/token_serving.h"

namespace gradmark {
namespace {

// The fewest that give a p99.
constexpr int64_t kRequestsForSureP99 = 299;

std::string trial_load(const ServerTrial& trial) {
  return trial.concurrency ? format_count(*trial.concurrency, "user") : format_figure(trial.rate) + " requests/s";
}

struct TokenLatency {
  const char* name;
  const char* key;
  std::optional<double> ServerTrial::* p99;
};

constexpr TokenLatency kTtft{"TTFT", "first_token_p99_ms", &ServerTrial::first_token_p99_ms};
constexpr TokenLatency kTpot{"TPOT", "tpot_p99_ms", &ServerTrial::tpot_p99_ms};

// A curve at its best within the limits.
struct ServingCandidate {
  const ServingCurve* curve = nullptr;
  OperatingPoint point;
  std::optional<double> per_hour, per_million;
  // Unless it is on demand.
  std::string tariff;

  Estimate cost() const { return inverse_of(point.tokens_per_second, per_million.value_or(0)); }
};

class ServingSection {
 public:
  ServingSection(const Study& study, const PriceBook& prices, const CostQuestion& question)
      : study_(&study), prices_(&prices), question_(&question) {}

  void add_work(const Figures& figures, const TokenLimits& asked) {
    const std::string name = serving_work_text(figures);
    const std::vector<ServingCurve> curves = curves_of(figures);
    std::vector<TokenLimits> all_limits;
    for (const Figure* figure : figures) {
      const TokenLimits own = asked.any() ? asked : limits_of(figure->result->settings.serving);
      if (own.any() && !contains(all_limits, own)) all_limits.push_back(own);
    }
    if (all_limits.empty()) all_limits.emplace_back();
    for (const TokenLimits& limits : all_limits) {
      decide(name, curves, limits);
      add_chart(name, curves, limits, kTtft, limits.ttft);
      add_chart(name, curves, limits, kTpot, limits.tpot);
    }
  }

  // Sets each endpoint beside what our own server got from the system of this label.
  void add_shares(const Figures& figures, const std::string& label) {
    for (const Figure* endpoint : figures) {
      if (!endpoint->result->settings.endpoint.url) continue;
      Figures ours = figures;
      std::erase_if(ours, [&](const Figure* one) {
        return one->result->settings.endpoint.url || (owner_of(*one->result) != label && one->system != label) ||
               !is_same_load(*one, *endpoint);
      });
      const auto is_other_model = [&](const Figure* one) {
        return one->result->settings.model != endpoint->result->settings.model;
      };
      if (!std::ranges::all_of(ours, is_other_model)) std::erase_if(ours, is_other_model);
      if (ours.empty()) {
        warnings_.push_back(
            fmt::format("{} has no tuned result with the lengths and load of {} at {}, so the two are not compared.",
                        label, endpoint->system, load_text(endpoint->result->settings)));
      }
      for (const Figure* own : ours) add_share(*endpoint, *own);
    }
  }

  void finish(Document& document) {
    document.add_findings("decision", decisions_);
    document.add_findings("serving", shares_found_);
    document.add_findings("warning", warnings_);
    section_.tables = {std::move(choices_), std::move(shares_)};
    document.add(std::move(section_));
  }

 private:
  ServingCandidate candidate_for(const ServingCurve& curve, const OperatingPoint& point) const {
    ServingCandidate candidate{&curve, point};
    for (const Offer& offer : latest_offers(*point.figure, *study_, *prices_, *question_)) {
      if (!offer.per_hour || !offer.is_comparable) continue;
      const double per_million = *offer.per_hour * offer.stretch / 3600 / point.tokens_per_second.value * 1e6;
      if (per_million < candidate.per_million.value_or(INFINITY))
        candidate = {&curve, point, offer.per_hour, per_million, offer.tariff == "on demand" ? "" : offer.tariff};
    }
    return candidate;
  }

  std::string money(const std::optional<double>& amount) const { return money_cell(amount, prices_->currency).text; }

  std::string offer_text(const ServingCandidate& one) const {
    const std::string cost = one.per_million
                                 ? fmt::format(", for {} per million output tokens{}", money(one.per_million),
                                               one.tariff.empty() ? "" : " (" + one.tariff + ")")
                                 : "";
    return fmt::format("{} tokens/s at {}{}", format_figure(one.point.tokens_per_second.value),
                       trial_load(*one.point.trial), cost);
  }

  // They come best first.
  std::string verdict_on(const std::vector<ServingCandidate>& ranked, bool has_rivals) const {
    const ServingCandidate& best = ranked[0];
    if (ranked.size() == 1)
      return fmt::format("{}{} serves {}.", has_rivals ? "only " : "", best.curve->name, offer_text(best));
    const ServingCandidate& next = ranked[1];
    if (!next.per_million) {
      const ServingCandidate& fastest = *std::ranges::max_element(
          ranked, {}, [](const ServingCandidate& one) { return one.point.tokens_per_second.value; });
      return fmt::format("{} serves the most, {}. Give each system a price to find the cheapest.", fastest.curve->name,
                         offer_text(fastest));
    }
    const auto unpriced = std::ranges::count_if(ranked, [](const ServingCandidate& one) { return !one.per_million; });
    return fmt::format(
        "{} is cheapest, serving {}. The next is {}, for {}.{}{}", best.curve->name, offer_text(best), next.curve->name,
        money(next.per_million), doubt_about_order(best.cost(), next.cost()),
        unpriced > 0 ? fmt::format(" That leaves out {} with no price.", format_count(unpriced, "system")) : "");
  }

  void decide(const std::string& work, const std::vector<ServingCurve>& curves, const TokenLimits& limits) {
    const std::string limits_text = limits.any() ? limits.text() : "";
    std::vector<ServingCandidate> ranked;
    std::vector<std::string> beaten;
    for (const ServingCurve& curve : curves) {
      if (const auto point = best_within(curve, limits)) {
        ranked.push_back(candidate_for(curve, *point));
      } else {
        beaten.push_back(curve.name);
      }
    }
    std::ranges::stable_sort(ranked, {}, [](const ServingCandidate& one) {
      return std::pair(one.per_million.value_or(INFINITY), -one.point.tokens_per_second.value);
    });
    for (const auto& [curve, point, per_hour, per_million, tariff] : ranked) {
      choices_.rows.push_back(
          {curve->name, work, limits_text, trial_load(*point.trial), figure_cell(point.tokens_per_second.value),
           quantity_cell(point.trial->first_token_p99_ms, Unit::kMilliseconds),
           quantity_cell(point.trial->tpot_p99_ms, Unit::kMilliseconds), count_cell(point.trial->requests), tariff,
           money_cell(per_hour, prices_->currency), money_cell(per_million, prices_->currency)});
    }
    for (const std::string& name : beaten)
      choices_.rows.emplace_back(std::vector<Cell>{name, work, limits_text, "none meets them"})
          .resize(choices_.columns.size());

    std::string text = fmt::format("For {}, with {}, ", work, limits.any() ? limits_text : "no limit on latency");
    text += ranked.empty() ? "no system sustains any load that was tried." : verdict_on(ranked, !beaten.empty());
    if (!ranked.empty() && limits.any() && ranked[0].point.trial->requests < kRequestsForSureP99)
      text += fmt::format(" The p99 of {} is uncertain, since it comes from only {}.", ranked[0].curve->name,
                          format_count(ranked[0].point.trial->requests, "request"));
    decisions_.push_back(text);
  }

  void add_chart(const std::string& work, const std::vector<ServingCurve>& curves, const TokenLimits& limits,
                 const TokenLatency& latency, const std::optional<double>& limit) {
    Chart chart{"load",
                fmt::format("Throughput against p99 {}", latency.name),
                work + ". Whiskers are 95% CIs, where a trial had enough requests." +
                    (limits.any() ? " A hollow point misses a limit, or is not sustained." : ""),
                {{"x", fmt::format("p99 {} (ms)", latency.name)}, {"y", "output tokens/s"}}};
    if (limit) chart.options["limit"] = 1000 * *limit;
    if (curves.size() > kMostSeries)
      chart.subtitle += fmt::format(" The first {} of {} are drawn.", kMostSeries, curves.size());
    for (const ServingCurve& curve : std::span(curves).first(std::min(kMostSeries, curves.size()))) {
      for (const Figure* figure : curve.figures) {
        chart.commands.push_back(figure->command);
        for (const ServerTrial& trial : figure->result->serving.trials) {
          // One that was stopped early has no throughput to speak of.
          if (trial.cut_short || !(trial.*latency.p99 > 0)) continue;
          const std::optional<std::string> missed = why_missed(trial, limits);
          const Estimate time = estimate_in(trial, latency.key, trial.*latency.p99);
          const Estimate rate = estimate_in(trial, "tokens_per_second", trial.tokens_per_second);
          chart.data.push_back(
              {{"role", missed ? "missed" : "met"},
               {"series", curve.name},
               {"load", trial.concurrency ? *trial.concurrency : trial.rate},
               {"line", trial.concurrency ? "users" : "rate"},
               {"x", time.value},
               {"left", time.low},
               {"right", time.high},
               {"y", rate.value},
               {"low", rate.low},
               {"high", rate.high},
               {"tip",
                listed({curve.name, trial_load(trial), rate_text(rate.value, "tokens/s") + interval_text(rate),
                        fmt::format("p99 {} {}", latency.name, quantity_cell(time.value, Unit::kMilliseconds).text),
                        missed.value_or("")},
                       "\n")}});
        }
      }
    }
    if (!chart.data.empty() && section_.charts.size() <= kMostCharts) section_.charts.push_back(std::move(chart));
  }

  void add_share(const Figure& endpoint, const Figure& own) {
    const std::string load = load_text(endpoint.result->settings);
    const std::string model = setting(endpoint.settings, "model");
    const std::string ours = describe(own.settings, {"model", "precision", "quantize"});
    const double share = endpoint.rate.value / own.rate.value;
    shares_.rows.push_back({endpoint.system, model, load, figure_cell(endpoint.rate.value), own.system, ours,
                            figure_cell(own.rate.value), share_cell(share)});
    // At a given rate, any two servers that keep up make the same tokens.
    if (endpoint.result->settings.serving.rate) return;
    shares_found_.push_back(fmt::format("At {}, {} serves {} at {} of the throughput that tuned got from {} ({}).",
                                        load, endpoint.system, model, format_percent(share), own.system, ours));
  }

  const Study* study_;
  const PriceBook* prices_;
  const CostQuestion* question_;
  Section section_{"LLM serving",
                   "Each point is one load. TTFT is the time to the first token, and TPOT a request's mean time per "
                   "output token. With fewer than 100 requests, a p99 is the slowest."};
  DataTable choices_{"serving",
                     "The most that each system serves within the limits",
                     {{"system"},
                      {"work"},
                      {"limits"},
                      {"load"},
                      {"tokens_per_second", "tokens/s"},
                      {"first_token_p99_ms", "TTFT p99"},
                      {"tpot_p99_ms", "TPOT p99"},
                      {"requests"},
                      {"tariff"},
                      {"per_hour", "price/h"},
                      {"per_million", "cost/1M tokens"}}};
  DataTable shares_{"endpoint-share",
                    "Each endpoint against the tuned engine",
                    {{"endpoint"},
                     {"model"},
                     {"load"},
                     {"tokens_per_second", "tokens/s"},
                     {"baseline"},
                     {"baseline_case", "its case"},
                     {"baseline_tokens_per_second", "its tokens/s"},
                     {"share"}}};
  std::vector<std::string> decisions_, shares_found_, warnings_;
};

}  // namespace

void add_serving(Document& document, const Study& study, const PriceBook& prices, const CostQuestion& question,
                 const TokenLimits& limits) {
  Figures figures = study.figures();
  std::erase_if(figures, [](const Figure* figure) { return !figure->result->settings.serves_tokens(); });
  ServingSection section(study, prices, question);
  for (const Figures& work : group_by(figures, [](const Figure* figure) { return serving_work_of(*figure); }))
    section.add_work(work, limits);
  if (question.baseline) section.add_shares(figures, *question.baseline);
  section.finish(document);
}

}  // namespace gradmark
