#include "report/sections/checkpoints.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text/units.h"
#include "report/sections/common.h"
#include "report/tables/cells.h"
#include "report/tables/storage.h"

namespace gradmark {
namespace {

double lost_share(const Interruptions& interruptions, int machines) {
  return 1 - 1 / interruption_overhead(interruptions, machines);
}

// Of the whole job, at the on-demand price.
std::optional<double> job_price(const Result& result, const SystemPrices& prices, int machines) {
  if (!prices.on_demand) return std::nullopt;
  const HourlyPrice& price = *prices.on_demand;
  const bool stands_for_gpus = result.settings.mode == Mode::kCheckpoint;
  const double ranks = result.settings.checkpoints.job_ranks.value_or(result.settings.ranks.value_or(1));
  const double gpus = stands_for_gpus || result.on_gpu() ? ranks / machines_in_job(result) : 0;
  const double each = price.machine.value_or(0) + price.gpu.value_or(0) * gpus +
                      price.core.value_or(0) * result.machine.cores.value_or(0);
  return each > 0 ? std::optional(each * machines) : std::nullopt;
}

class IntervalAdvice {
 public:
  IntervalAdvice(const StatedInterruptions& stated, std::string currency)
      : stated_(stated), currency_(std::move(currency)) {}

  void add(const Figure& figure, const std::string& name, const std::string& subject, const SystemPrices& prices) {
    std::optional<Interruptions> own = interruptions_for(stated_, *figure.result);
    if (!own) return;
    const int machines = stated_.machines.value_or(machines_in_job(*figure.result));
    const std::optional<double> at_stated =
        stated_.checkpoint_hours ? std::optional(lost_share(*own, machines)) : std::nullopt;
    own->checkpoint_hours = 0;
    const Interruptions best = with_interval(*own, machines);
    const double lost = lost_share(best, machines);
    const std::optional<double> price = job_price(*figure.result, prices, machines);
    const std::optional<double> money = price ? std::optional(24 * *price * lost) : std::nullopt;
    table.rows.push_back({figure.system, name, count_cell(machines), hours_cell(best.restart_hours),
                          hours_cell(best.checkpoint_hours), share_cell(lost), money_cell(money, currency_),
                          share_cell(at_stated)});
    findings.push_back(fmt::format(
        "For {}, with {:g} interruptions an hour on each of {}, checkpoint every {}. That loses {} "
        "of the cluster's time{}.",
        subject, stated_.per_hour, format_count(machines, "machine"), format_seconds(3600 * best.checkpoint_hours),
        format_percent(lost), money ? fmt::format(", or {} a day", format_money(*money, currency_)) : ""));
    if (table.rows.size() <= kMostSeries && stated_.per_hour > 0)
      add_curve(best, machines, listed({figure.system, name}));
  }

  DataTable table{"checkpoint-interval",
                  "The best interval between checkpoints",
                  {{"system"},
                   {"case"},
                   {"machines"},
                   {"restart_hours", "restart"},
                   {"interval_hours", "best interval"},
                   {"lost", "time lost"},
                   {"lost_per_day", "money lost a day"},
                   {"lost_at_given", "time lost at --checkpoint-every"}}};
  Chart chart{"curves",
              "Time lost to checkpoints and interruptions",
              "Points mark the best intervals",
              {{"x", "time between checkpoints (minutes)"}, {"y", "share of the cluster's time (%)"}}};
  std::vector<std::string> findings;

 private:
  void add_curve(const Interruptions& best, int machines, const std::string& series) {
    for (int step = -12; step <= 12; ++step) {
      Interruptions tried = best;
      tried.checkpoint_hours *= std::pow(10, step / 12.0);
      if (tried.checkpoint_hours < tried.lag_hours) continue;
      const double lost = lost_share(tried, machines);
      chart.data.push_back({{"series", series},
                            {"role", step == 0 ? "best" : "other"},
                            {"x", 60 * tried.checkpoint_hours},
                            {"y", 100 * lost},
                            {"tip", fmt::format("{}\nevery {}: {} lost", series,
                                                format_seconds(3600 * tried.checkpoint_hours), format_percent(lost))}});
    }
  }

  StatedInterruptions stated_;
  std::string currency_;
};

}  // namespace

void add_checkpoints(Document& document, const Study& study, const PriceBook& prices, const CostQuestion& question) {
  Section section{"Checkpoints",
                  "A write ends when the slowest rank's data and the index are durable. The times are those of each "
                  "case's first run."};
  DataTable table{"checkpoints", "Writing and reading", {{"system"}, {"case"}, {"file_system"}}};
  const std::array keys{"bytes",          "write_seconds",         "write_bytes_per_second",
                        "read_seconds",   "read_bytes_per_second", "stall_seconds",
                        "throughput_lost"};
  for (const char* key : keys) table.columns.push_back({key, metric_at(std::string("checkpoint.") + key).label});
  table.columns.push_back({"cold_proof", "proven cold at"});
  IntervalAdvice advice(question.stated.value_or(StatedInterruptions()), prices.currency);
  std::vector<std::string> findings;
  for (const Figure* figure : study.figures()) {
    const Result& result = *figure->result;
    if (!result.checkpoint.bytes) continue;
    const std::string name = figure->label(study.distinguishing_keys());
    auto& row =
        table.rows.emplace_back(std::vector<Cell>{figure->system, name, result.checkpoint.file_system.value_or("")});
    for (const char* key : keys) row.push_back(metric_cell(metric_at(std::string("checkpoint.") + key), result));
    const std::optional<ColdProof> proof = result.checkpoint.cold_proof;
    row.emplace_back(proof ? name_of(*proof) : "");
    const std::string read = read_back_text(result);
    findings.push_back(
        fmt::format("Checkpoints of {}: {}.", study.subject(*figure),
                    listed({checkpoint_text(result), read.empty() ? "" : "read back in " + read}, "; ")));
    if (question.stated) advice.add(*figure, name, study.subject(*figure), prices.of_result.at(study.index_of(result)));
  }
  if (!question.stated)
    table.note =
        "With --interruptions, the report adds the best interval between checkpoints, and the time and money that are "
        "lost.";
  document.add_findings("interval", advice.findings);
  document.add_findings("checkpoints", findings);
  if (!advice.chart.data.empty()) section.charts.push_back(std::move(advice.chart));
  section.tables = {std::move(table), std::move(advice.table)};
  document.add(std::move(section));
}

}  // namespace gradmark
