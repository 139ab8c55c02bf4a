#include "report/tables/summary.h"

#include <fmt/format.h>

#include "analysis/cost/cost.h"
#include "analysis/verdicts/storage_evidence.h"
#include "base/contains.h"
#include "base/text/units.h"
#include "options/money.h"
#include "report/document/table.h"
#include "report/tables/cells.h"
#include "report/tables/storage.h"
#include "report/tables/token_serving.h"

namespace gradmark {
namespace {

using Parts = std::vector<std::string>;

std::string per_second(double bytes) { return format_bytes(bytes) + "/s"; }

std::string throughput_of(const Result& result) {
  std::string text = figure_of(result);
  if (result.settings.mode == Mode::kCheckpoint) text += " written";
  if (result.settings.ranks > 1 && result.settings.mode != Mode::kProbe)
    text += fmt::format(" over all {} ranks", result.settings.ranks.value_or(1));
  if (const std::string interval = interval_of(result); !interval.empty())
    text += fmt::format(" (95% CI {})", interval);
  if (result.throughput_per_rank)
    text += fmt::format("; {} per {}", format_figure(*result.throughput_per_rank), result.on_gpu() ? "GPU" : "rank");
  return text;
}

std::string arithmetic_of(const Result& result) {
  if (!result.flops_per_second) return "";
  std::string text = format_rate(*result.flops_per_second, "FLOP/s");
  if (const Peak& peak = result.peak; peak.share && peak.flops_per_second) {
    text += fmt::format(", MFU {} of the peak of {} ({})", format_percent(*peak.share),
                        format_rate(*peak.flops_per_second, "FLOP/s"), peak.source.value_or(""));
  }
  return text;
}

std::string gpu_of(const Result& result) {
  if (!result.machine.gpu) return "";
  const Telemetry& telemetry = result.telemetry;
  Parts parts{result.machine.gpu->name};
  if (telemetry.gpu_percent)
    parts.push_back(fmt::format("busy {:.0f}%{}", *telemetry.gpu_percent,
                                telemetry.gpu_percent_from == "events" ? " (from CUDA events)" : ""));
  if (telemetry.gpu_sm_percent) parts.push_back(fmt::format("multiprocessors {:.0f}%", *telemetry.gpu_sm_percent));
  if (telemetry.gpu_tensor_percent) parts.push_back(fmt::format("tensor cores {:.0f}%", *telemetry.gpu_tensor_percent));
  if (telemetry.gpu_sm_mhz) parts.push_back(fmt::format("{:.0f} MHz", *telemetry.gpu_sm_mhz));
  if (telemetry.gpu_celsius) parts.push_back(fmt::format("{:.0f} °C", *telemetry.gpu_celsius));
  if (result.queue.captured == true) parts.emplace_back("replaying a CUDA graph");
  return join(parts, ", ");
}

std::string power_of(const Result& result) {
  const Telemetry& telemetry = result.telemetry;
  if (!telemetry.watts) return "";
  std::string text = fmt::format("{} W for {}", format_figure(*telemetry.watts), telemetry.watts_of.value_or(""));
  if (!telemetry.samples_per_joule) return text;
  return fmt::format("{}: {} {} a joule", text, format_figure(*telemetry.samples_per_joule),
                     noun_of(result.model.unit));
}

std::string cost_of(const Result& result) {
  const Cost& cost = result.cost;
  if (!cost.per_million_samples || !cost.per_hour) return "";
  return fmt::format("{} per million {}, at {} an hour for {}", money_of(result, *cost.per_million_samples),
                     noun_of(result.model.unit), money_of(result, *cost.per_hour), cost.basis.value_or(""));
}

std::string loss_scale_of(const Result& result) {
  const LossScaling& scaling = result.loss_scaling;
  if (!scaling.scale) return "";
  return fmt::format("{} at the end; {} overflowed and updated nothing", format_figure(*scaling.scale),
                     format_count(scaling.skipped_steps.value_or(0), "timed step"));
}

std::string experts_of(const Result& result) {
  const auto& [imbalance, idle] = result.experts;
  if (!imbalance || !idle) return "";
  return fmt::format("a layer's busiest gets {:.2f}x an even share of the tokens, and {} get none", *imbalance,
                     format_percent(*idle));
}

std::string memory_of(const Result& result) {
  const Memory& memory = result.memory;
  if (!memory.peak_bytes || result.settings.mode == Mode::kProbe) return "";
  std::string text = format_bytes(static_cast<double>(*memory.peak_bytes));
  if (memory.device_peak_bytes)
    text = fmt::format("{} on the GPU and {} on the host", format_bytes(static_cast<double>(*memory.device_peak_bytes)),
                       text);
  return text + (result.settings.ranks > 1 ? " per rank at its peak" : " at its peak");
}

std::string window_of(const Result& result) {
  const Window& window = result.window;
  if (!window.steps) return "";
  if (!window.warmup_steps)
    return fmt::format("{} in {}", format_count(*window.steps, "step"), format_seconds(result.seconds.value_or(0)));
  std::string text = fmt::format("{} in {}, after {} of warm-up", format_count(*window.steps, "step"),
                                 format_seconds(result.seconds.value_or(0)), window.warmup_steps.value_or(0));
  if (window.stopped_by == StopReason::kSteady) text += "; stopped once the throughput was steady";
  if (window.stopped_by == StopReason::kTimeLimit) text += "; stopped after a minute, before the throughput was steady";
  if (window.stopped_by == StopReason::kEpochs) {
    text += fmt::format("; {} in {}", format_count(result.samples.value_or(0), "image"),
                        format_count(result.settings.length.epochs.value_or(1), "epoch"));
  }
  return text;
}

std::string loss_of(const Result& result) {
  if (result.steps.empty()) return "";
  const auto& first = result.steps.front().loss;
  const auto& last = result.steps.back().loss;
  return first && last
             ? fmt::format("{} at the first timed step, {} at the last", format_figure(*first), format_figure(*last))
             : "";
}

std::string accuracy_of(const Result& result) {
  const auto& [top1, top5] = result.accuracy;
  return top1 && top5 ? fmt::format("top-1 {:.1f}%, top-5 {:.1f}%", 100 * *top1, 100 * *top5) : "";
}

std::string storage_of(const Result& result) {
  const Storage& storage = result.storage;
  if (!storage.read_mb_per_second) return "";
  std::string text =
      fmt::format("{} from {}, cache {}", per_second(1e6 * *storage.read_mb_per_second),
                  storage.file_system.value_or("an unknown file system"), storage.cache.value_or(Cache::kAsFound));
  if (storage.cold_proof == ColdProof::kNone) text += " (not proven)";
  if (storage.bytes_from_device) {
    text += fmt::format(
        ": {} read, {} fetched from the {}", format_bytes(static_cast<double>(storage.bytes_read.value_or(0))),
        format_bytes(static_cast<double>(*storage.bytes_from_device)), storage.network ? "server" : "device");
  }
  return text;
}

std::string utilization_of(const Result& result) {
  const auto& used = result.emulation.accelerator_utilization;
  if (!used) return "";
  const std::string text =
      fmt::format("{:.1f}% of the emulated accelerator, without the wait for its first batch", 100 * *used);
  if (const auto passes = emulation_passes(result))
    return fmt::format("{}, which {} MLPerf Storage's 90%", text, *passes ? "passes" : "fails");
  return fmt::format("{}; not tested against MLPerf Storage's 90%, since {}", text,
                     why_storage_untested(result).value_or(""));
}

std::string exchange_of(const Result& result) {
  const Communication& link = result.communication;
  Parts parts;
  if (link.transport) parts.push_back(*link.transport);
  if (link.sent_bytes_per_step && result.settings.exchange.shard > Shard::kNone) {
    parts.push_back(format_bytes(static_cast<double>(*link.sent_bytes_per_step)) + " sent per rank per step");
  } else if (link.bytes_per_step) {
    parts.push_back(format_bytes(static_cast<double>(*link.bytes_per_step)) + " a step");
  }
  if (link.bytes_per_step && link.bus_bytes_per_second)
    parts.push_back("bus bandwidth " + per_second(*link.bus_bytes_per_second));
  if (link.exposed_seconds && result.seconds) {
    parts.push_back(format_percent(*link.exposed_seconds / *result.seconds) +
                    " of the time exposed (not overlapped with compute)");
  }
  return join(parts, ", ");
}

std::string server_of(const Result& result) {
  const Serving& serving = result.serving;
  if (result.settings.serves_tokens()) return sustained_rate_text(result);
  if (!serving.rate) return "";
  return fmt::format("{} requests/s keep p99 under {}, in batches of {:.1f}, busy {} of the time",
                     metric_cell(metric_at("serving.rate"), result).text,
                     format_seconds(result.settings.serving.latency_limit.value_or(0)), serving.mean_batch.value_or(0),
                     format_percent(serving.busy_share.value_or(0)));
}

std::string learning_of(const Result& result) {
  const Learning& learning = result.learning;
  if (!learning.seconds_to_accuracy) return "";
  return fmt::format("{} of training to reach {:g}% on {} held-out images; scoring them took {} more",
                     format_seconds(*learning.seconds_to_accuracy),
                     100 * result.settings.training.until_accuracy.value_or(0),
                     format_count(learning.held_out.value_or(0)), format_seconds(learning.scoring_seconds.value_or(0)));
}

std::string profile_of(const Result& result) {
  if (!result.profile || !result.peak.memory_bytes_per_second) return "";
  const Profile& profile = *result.profile;
  return fmt::format("a profiled step takes {}: {} in compute-bound layers, and {} in memory-bound layers ({})",
                     format_seconds(profile.seconds), format_percent(profile.arithmetic_share),
                     format_percent(profile.memory_share), format_rate(*result.peak.memory_bytes_per_second, "B/s"));
}

// "TTFT", of "TTFT p50".
std::string line_for(const Metric& metric) {
  const size_t gap = metric.label.rfind(' ');
  const bool is_statistic =
      gap != std::string::npos && contains({"mean", "p50", "p90", "p95", "p99"}, metric.label.substr(gap + 1));
  return is_statistic ? metric.label.substr(0, gap) : metric.label;
}

// "p50 12 ms, p90 14 ms", of that line's metrics that are known.
std::string values_on(const std::string& line, const Result& result) {
  Parts parts;
  for (const Metric& metric : metrics()) {
    if (!metric.label.starts_with(line) || line_for(metric) != line || !metric.field.get(result)) continue;
    parts.emplace_back(trim(metric.label.substr(line.size()) + " " + metric_cell(metric, result).text));
    if (metric.label.ends_with("p50") || metric.label.ends_with("p99"))
      parts.back() += latency_interval_text(result, metric.field.key);
  }
  return join(parts, ", ");
}

void name_serving(const Case& settings, Parts& parts) {
  const Case::Serving& serving = settings.serving;
  if (serving.quantize) parts.push_back(name_of(*serving.quantize) + " weights");
  if (serving.prompt_tokens)
    parts.push_back("prompts of " + lengths_text(serving.least_prompt_tokens, *serving.prompt_tokens));
  if (settings.endpoint.prompts) parts.push_back("prompts from " + *settings.endpoint.prompts);
  if (serving.new_tokens) {
    parts.push_back(serving.least_new_tokens
                        ? lengths_text(serving.least_new_tokens, *serving.new_tokens) + " new tokens"
                        : format_count(*serving.new_tokens, "new token"));
  }
  if (serving.scenario) parts.push_back(settings.endpoint.url.value_or(name_of(*serving.scenario)));
  if (settings.serves_tokens()) parts.push_back(load_text(settings));
}

void name_storage(const Case& settings, Parts& parts) {
  if (const auto& every = settings.checkpoints.every)
    parts.push_back(fmt::format("{} checkpoint every {}", settings.checkpoints.async ? "an asynchronous" : "a",
                                format_count(*every, "step")));
  if (settings.checkpoints.to) parts.push_back("to " + *settings.checkpoints.to);
  if (settings.mode != Mode::kProbe && settings.mode != Mode::kCheckpoint && !settings.serves_tokens())
    parts.push_back(settings.reads_data() ? "data " + settings.input.data : "synthetic data");
  if (settings.input.cache.value_or(Cache::kAsFound) != Cache::kAsFound)
    parts.push_back(name_of(settings.input.cache.value_or(Cache::kAsFound)) + " cache");
  if (settings.input.no_decode) parts.emplace_back("not decoded");
}

void name_strategy(const Case& settings, Parts& parts) {
  if (settings.training.accumulate > 1)
    parts.push_back(fmt::format("accumulate {}", settings.training.accumulate.value_or(1)));
  if (settings.training.recompute) parts.emplace_back("recompute");
  if (const auto& shard = settings.exchange.shard; shard && shard != Shard::kNone)
    parts.push_back("shard " + name_of(*shard));
}

}  // namespace

std::string title_of(const Case& settings) {
  if (settings.check) return "checking " + replace_all(name_of(*settings.check), "-", " ");
  Parts parts{settings.model ? fmt::format("{} {}", *settings.model, settings.mode) : name_of(settings.mode)};
  if (settings.mode == Mode::kData) parts[0] = "data bench";
  if (settings.exchange.operation) parts[0] += " " + name_of(*settings.exchange.operation);
  if (settings.exchange.pairs) parts[0] += " pairs";
  if (settings.engine && settings.engine != kAutoEngine) parts.push_back(*settings.engine);
  if (settings.emulate) parts.push_back(fmt::format("emulating {} images/s", format_figure(*settings.emulate)));
  if (settings.device != "auto") parts.push_back(settings.device.text());
  if (settings.searches_ranks && !settings.ranks) parts.emplace_back("as many ranks as the storage feeds");
  if (settings.ranks > 1) parts.push_back(fmt::format("{} ranks", settings.ranks.value_or(1)));
  if (settings.threads && settings.computes())
    parts.push_back(format_count(*settings.threads, "thread") + (settings.ranks > 1 ? " each" : ""));
  if (settings.precision) parts.push_back(name_of(*settings.precision));
  if (settings.size.lora) parts.push_back(fmt::format("LoRA rank {}", *settings.size.lora));
  if (settings.size.sequence_length) parts.push_back(fmt::format("length {}", *settings.size.sequence_length));
  name_serving(settings, parts);
  if (settings.batch && !(settings.serves_tokens() && settings.batch == settings.serving.concurrency)) {
    const bool is_concurrency = settings.serving.concurrency && !settings.serves_tokens();
    std::string batch = fmt::format("{} {}{}", is_concurrency ? "concurrency" : "batch",
                                    settings.serving.scenario == Scenario::kServer ? "up to " : "", *settings.batch);
    if (settings.batch_rule == BatchRule::kLowered) batch += " (lowered for this device)";
    parts.push_back(settings.batch_rule == BatchRule::kMax ? batch + " (the largest that fits)" : batch);
  }
  name_strategy(settings, parts);
  name_storage(settings, parts);
  if (settings.tenant) parts.insert(parts.begin(), tenant_of(settings));
  return printable((settings.system.label ? *settings.system.label + ": " : "") + join(parts, ", "));
}

std::string tenant_of(const Case& settings) {
  return fmt::format("tenant {} {}", settings.tenant.value_or(0), settings.phase.value_or(SharePhase::kAlone));
}

std::string figure_of(const Result& result) {
  if (!result.throughput) return name_of(result.status);
  if (!result.peaks.empty())
    return format_rate(result.throughput->value, result.throughput->unit) + " in " + result.peaks[0].name;
  if (!result.pairs.empty()) return per_second(result.throughput->value) + " each way in the slowest pair";
  if (result.settings.mode == Mode::kProbe) return per_second(result.throughput->value) + " of bus bandwidth";
  const std::string figure = fmt::format("{} {}", format_figure(result.throughput->value), result.throughput->unit);
  return result.origin == Origin::kMeasured ? figure : fmt::format("{}, {}", figure, result.origin);
}

std::string interval_of(const Result& result) {
  if (!result.throughput || !result.throughput->low || !result.throughput->high) return "";
  return fmt::format("{} to {}", format_figure(*result.throughput->low), format_figure(*result.throughput->high));
}

std::string machine_of(const Machine& machine) {
  Parts parts{machine.cpu.value_or(machine.architecture)};
  if (machine.instruction_set) parts.push_back(*machine.instruction_set);
  if (machine.cores) parts.push_back(format_count(*machine.cores, "core"));
  if (machine.cpu_quota) parts.push_back(fmt::format("a quota of {:g}", *machine.cpu_quota));
  if (machine.virtual_machine) parts.emplace_back("in a VM");
  if (machine.container) parts.push_back("in " + *machine.container);
  return join(parts, ", ");
}

SummaryLines summary_lines(const Result& result) {
  const bool is_offline = result.settings.serving.scenario.value_or(Scenario::kOffline) == Scenario::kOffline;
  SummaryLines lines{{"throughput", throughput_of(result)},
                     {"FLOP/s", arithmetic_of(result)},
                     {"utilisation", utilization_of(result)},
                     {"accuracy", accuracy_of(result)},
                     {"timed", result.settings.mode == Mode::kCheckpoint ? "" : window_of(result)},
                     {"step time", is_offline ? values_on("latency", result) : ""},
                     {"latency", is_offline || result.settings.serves_tokens() ? "" : values_on("latency", result)}};
  for (const Metric& metric : metrics()) {
    if (metric.has(kNoLine) || lines.back().first == line_for(metric)) continue;
    lines.emplace_back(line_for(metric), values_on(line_for(metric), result));
  }
  const Bottleneck& limit = result.bottleneck;
  const std::string verdict =
      fmt::format("{}: {}", limit.kind ? name_of(*limit.kind) : "not known", limit.why.value_or(""));
  lines.insert(lines.end(), {{"server", server_of(result)},
                             {"requests", requests_text(result)},
                             {"goodput", goodput_text(result)},
                             {"batching", batching_text(result)},
                             {"perplexity", perplexity_text(result)},
                             {"client", client_text(result)},
                             {"learning", learning_of(result)},
                             {"loss", loss_of(result)},
                             {"loss scale", loss_scale_of(result)},
                             {"experts", experts_of(result)},
                             {"checkpoints", checkpoint_text(result)},
                             {result.checkpoint.restored_step ? "restored" : "read back", read_back_text(result)},
                             {"storage", storage_of(result)},
                             {"read time", result.storage.cache == Cache::kWarm ? "" : values_on("read time", result)},
                             {"network", exchange_of(result)},
                             {"profile", profile_of(result)},
                             {"bottleneck", limit.kind || limit.why ? verdict : ""},
                             {"advice", limit.remedy.value_or("")},
                             {"memory", memory_of(result)},
                             {"GPU", gpu_of(result)},
                             {"power", power_of(result)},
                             {"cost", cost_of(result)},
                             {"machine", machine_of(result.machine)}});
  return lines;
}

}  // namespace gradmark
