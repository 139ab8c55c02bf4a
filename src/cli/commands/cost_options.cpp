#include "cli/commands/cost_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "base/text/values.h"
#include "options/money.h"

namespace gradmark {
namespace {

// "30m", "24h" or "3d". A bare number could be meant as any of them.
double hours_in(const std::string& option, const std::string& text) {
  if (text == "0" && option == "--restart") return 0;
  if (parse_number<double>(text))
    throw InputError(fmt::format("{}: '{}' has no unit", option, text), "write it as 30m, 24h or 3d");
  return text.ends_with('d') ? 24 * real_number(option, text.substr(0, text.size() - 1), false)
                             : parse_seconds(option, text) / 3600;
}

constexpr const char* kExampleOfInterruptions = "for example: --interruptions 0.05 --checkpoint-every 30m --restart 5m";

std::optional<StatedInterruptions> stated_interruptions(const Arguments& arguments) {
  const auto rate = arguments.get("interruptions");
  if (!rate && (arguments.has("checkpoint-every") || arguments.has("restart") || arguments.has("machines")))
    throw InputError("--checkpoint-every, --restart and --machines go together with --interruptions",
                     kExampleOfInterruptions);
  if (!rate) return std::nullopt;
  StatedInterruptions stated{.per_hour = share_in("--interruptions", *rate, true),
                             .machines = int_option(arguments, "machines", 1, 1'000'000)};
  if (const auto text = arguments.get("checkpoint-every"))
    stated.checkpoint_hours = hours_in("--checkpoint-every", *text);
  if (const auto text = arguments.get("restart")) stated.restart_hours = hours_in("--restart", *text);
  return stated;
}

}  // namespace

std::vector<Option> cost_options() {
  constexpr const char* kPrices = "Prices";
  constexpr const char* kJob = "The job";
  return {
      {"price", "PRICE", "the hourly price of every system that --prices does not name: 3.06, or 2.20/gpu+0.03/core",
       kPrices},
      {"prices", "FILE", "a CSV or YAML file of prices by label, or a SkyPilot catalogue; may be repeated", kPrices,
       /*repeats=*/true},
      {"instance", "[LABEL=]NAME", "an instance type in the catalogue; give it once for each system", kPrices,
       /*repeats=*/true},
      {"region", "NAME", "the catalogue's region or zone (default: the cheapest)", kPrices},
      {"interruptions", "RATE", "failures or spot interruptions per machine per hour, such as 0.05", kPrices},
      {"checkpoint-every", "TIME",
       "the time between checkpoints, such as 30m (default: the best for the measured checkpoints)", kPrices},
      {"restart", "TIME", "paid time lost after each interruption (default: the time to read a checkpoint)", kPrices},
      {"machines", "N",
       "the number of machines in the job that writes the checkpoints (default: those measured, or one for 8 ranks)",
       kPrices},
      {"utilization", "SHARE", "the share of its lifetime in which a purchased machine is in use (default: 100%)",
       kPrices},
      {"job", "WORK",
       R"(the work to price, such as "90 epochs of 1281167" or "2e9 tokens" (default: a million samples))", kJob},
      {"baseline", "LABEL", "the system that others are relative to (default: the first)", kJob},
      {"deadline", "TIME", "name the cheapest system that does the job in this time, such as 24h or 3d", kJob},
      {"budget", "AMOUNT", "name the fastest system that does the job for this much", kJob}};
}

CostQuestion cost_question(const Arguments& arguments) {
  CostQuestion question{.stated = stated_interruptions(arguments), .baseline = arguments.get("baseline")};
  if (const auto text = arguments.get("job")) question.job = parse_job(*text);
  if (const auto text = arguments.get("deadline")) question.deadline_hours = hours_in("--deadline", *text);
  if (const auto text = arguments.get("budget")) {
    const Money money = split_money(*text);
    question.budget = real_number("--budget", money.number, false);
    question.budget_currency = money.currency;
  }
  if ((question.deadline_hours || question.budget) && !arguments.has("job"))
    throw InputError("--deadline and --budget need a job", R"(add --job "90 epochs of 1281167")");
  if (const auto text = arguments.get("utilization")) {
    question.utilization = share_in("--utilization", *text, false);
    if (question.utilization > 1)
      throw InputError(fmt::format("--utilization: '{}' is more than all the time", *text), "write it as 60% or 0.6");
  }
  return question;
}

void settle_interruptions(CostQuestion& question, const std::vector<Result>& results) {
  if (!question.stated) return;
  const StatedInterruptions& stated = *question.stated;
  std::optional<Interruptions>& settled = question.interruptions;
  if (stated.checkpoint_hours && stated.restart_hours) {
    settled = {stated.per_hour, *stated.checkpoint_hours, *stated.restart_hours};
  } else {
    for (const Result& result : results) {
      const std::optional<Interruptions> own = interruptions_for(stated, result);
      if (own && (!settled || own->stall_hours > settled->stall_hours)) settled = own;
    }
  }
  if (!settled)
    throw InputError(
        "--interruptions, --checkpoint-every and --restart go together, unless a result has measured checkpoints",
        kExampleOfInterruptions);
  if (interruption_overhead(with_interval(*settled, 1), 1) > 1000)
    throw InputError("with that many interruptions a job would hardly ever reach a checkpoint",
                     "--interruptions counts them in an hour, such as 0.05");
}

std::vector<SystemPrices> given_prices(const Arguments& arguments) {
  const std::vector<std::string> files = arguments.all("prices");
  std::vector<SystemPrices> systems =
      read_prices({{files.begin(), files.end()}, arguments.all("instance"), arguments.get("region")});
  if (const auto text = arguments.get("price")) {
    if (std::ranges::count(systems, "", &SystemPrices::label) > 0)
      throw InputError("--price and --instance each price every system",
                       "drop --price, or write --instance LABEL=NAME");
    const HourlyPrice price = parse_hourly_price(*text);
    systems.push_back({.on_demand = price, .currency = price.currency});
  }
  return systems;
}

}  // namespace gradmark
