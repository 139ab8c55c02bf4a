#include "results/json.h"

#include "base/json/fields.h"
#include "results/metrics.h"

namespace gradmark {

// The single numbers of a result are not listed here: metrics.cpp has them.
GRADMARK_JSON_WITH_SCHEMA(AcceptanceLimits, outlier, drift)
GRADMARK_JSON_WITH_SCHEMA(Floor, value, source)
GRADMARK_JSON_WITH_SCHEMA(SuitePlace, name, version, entry, title, key, limits, reference, scored_cases, score,
                          scored_plan, at_least, checks, burn_in_cases, expect)
GRADMARK_JSON_WITH_SCHEMA(HealthFinding, kind, severity, text)
GRADMARK_JSON(PlannedCase, settings, requested, suite)
GRADMARK_JSON_WITH_SCHEMA(Gpu, name, uuid, board_uuid, mig_profile, vgpu_profile, mig_enabled, capability,
                          multiprocessors, memory_bytes, board_memory_bytes, power_limit_watts,
                          default_power_limit_watts, max_sm_mhz, index, serial, pci_address, vbios, pcie_generation)
GRADMARK_JSON_WITH_SCHEMA(CheckOutcome, stage, what, host, device, passed, applies, detail, remedy, value, unit, floor,
                          ranks, digest, kind)
GRADMARK_JSON_WITH_SCHEMA(HostInventory, host, driver, gpus, tested)
GRADMARK_JSON_WITH_SCHEMA(PairEnd, host, device)
GRADMARK_JSON_WITH_SCHEMA(PairMatrix, ends, bytes, bytes_per_second, floor)
GRADMARK_JSON_WITH_SCHEMA(Peak, source)
GRADMARK_JSON_WITH_SCHEMA(ProbedPeak, name, unit, measured, data_sheet)
GRADMARK_JSON_WITH_SCHEMA(LayerTime, name, kind, phase, seconds, flops, bytes, bound)
GRADMARK_JSON_WITH_SCHEMA(Profile, seconds, arithmetic_share, memory_share, layers)
GRADMARK_JSON_WITH_SCHEMA(DeviceQueue, captured)
GRADMARK_JSON_WITH_SCHEMA(Step, at, seconds, input_wait, loss, samples, count, top1, top5)
GRADMARK_JSON_WITH_SCHEMA(Throughput, value, low, high, unit)
GRADMARK_JSON_WITH_SCHEMA(Window, stopped_by)
GRADMARK_JSON_WITH_SCHEMA(ModelFacts, parameters, flops_per_sample, unit, trained_parameters, fingerprint)
GRADMARK_JSON_WITH_SCHEMA(MetricInterval, metric, low, high)
GRADMARK_JSON_WITH_SCHEMA(ServerTrial, rate, requests, p99_ms, passed, served_rate, fell_behind, concurrency, failed,
                          tokens_per_second, first_token_p99_ms, tpot_p99_ms, cut_short, intervals)
GRADMARK_JSON_WITH_SCHEMA(RequestFailures, cause, count, example)
GRADMARK_JSON_WITH_SCHEMA(Generation, failures, intervals)
GRADMARK_JSON_WITH_SCHEMA(Serving, trials)
GRADMARK_JSON_WITH_SCHEMA(Scoring, step, seconds, top1)
GRADMARK_JSON_WITH_SCHEMA(Learning, scorings)
GRADMARK_JSON_WITH_SCHEMA(Bottleneck, kind, why, remedy)
GRADMARK_JSON_WITH_SCHEMA(ReadInterval, at, mb_per_second, p50_ms, p99_ms)
GRADMARK_JSON_WITH_SCHEMA(Storage, cache, cold_proof, file_system, mount_options, network, reads)
GRADMARK_JSON_WITH_SCHEMA(InputFacts, path, format, on_device, compressed)
GRADMARK_JSON_WITH_SCHEMA(Stage, name, threads, images_per_second, mb_per_second)
GRADMARK_JSON_WITH_SCHEMA(Emulation, passes, found_limit)
GRADMARK_JSON_WITH_SCHEMA(CheckpointFacts, path, file_system, cold_proof)
GRADMARK_JSON_WITH_SCHEMA(UtilizationSpan, at, seconds, share)
GRADMARK_JSON_WITH_SCHEMA(BucketTiming, bytes, lead_seconds, awaited_seconds, operation)
GRADMARK_JSON_WITH_SCHEMA(CollectiveTiming, bytes, seconds, bytes_per_second, bus_bytes_per_second, least_seconds,
                          most_seconds)
GRADMARK_JSON_WITH_SCHEMA(Communication, transport, buckets, straggler, sweep)
GRADMARK_JSON_WITH_SCHEMA(ProjectedPoint, ranks, value, low, high)
GRADMARK_JSON_WITH_SCHEMA(Projection, assumptions, points)
GRADMARK_JSON_WITH_SCHEMA(RankFacts, rank, host, device, steps, samples, seconds, samples_per_second, input_wait,
                          communication_wait, peak_bytes, weights_fingerprint, gpu, pcie_width, nvlinks_up, utilization)

GRADMARK_JSON_WITH_SCHEMA(TelemetrySample, rank, at, seconds, in_window, cpu_percent, other_cpu_percent, steal_percent,
                          cpu_throttled_percent, cpu_watts, disk_read_mb_per_second, disk_write_mb_per_second,
                          network_in_mb_per_second, network_out_mb_per_second, gpu_percent, gpu_sm_percent,
                          gpu_tensor_percent, gpu_memory_bytes, gpu_watts, gpu_sm_mhz, gpu_memory_mhz, gpu_celsius,
                          gpu_throttled_percent, gpu_throttle_reasons)
GRADMARK_JSON_WITH_SCHEMA(Telemetry, gpu_throttle_reasons, gpu_percent_from, watts_of, series)
GRADMARK_JSON_WITH_SCHEMA(Cost, basis)
GRADMARK_JSON_WITH_SCHEMA(Machine, host, architecture, cpu, instruction_set, cores, affinity, memory_bytes, kernel, os,
                          container, virtual_machine, cpu_quota, memory_limit_bytes, huge_pages, gpu)

#define RESULT_HEAD schema, status, reasons, errors, warnings, notes, health, health_findings, origin, started, id, run
#define RESULT_BODY                                                                                             \
  suite, model, throughput, window, bottleneck, peak, peaks, queue, profile, serving, learning, input, storage, \
      stages, emulation, communication, projection, cost, telemetry, generation, checks, inventory, pairs, checkpoint
#define RESULT_TAIL ranks, machine, software, steps

namespace {

// A result's lists of diagnostics. Each is stored as texts, and once more in `diagnostics` with the parts apart.
constexpr std::array kDiagnosticLists{std::pair{"reason", &Result::reasons}, std::pair{"error", &Result::errors},
                                      std::pair{"warning", &Result::warnings}};

Json diagnostics_json(const Result& result) {
  Json all = Json::array();
  for (const auto& [kind, list] : kDiagnosticLists) {
    for (const auto& [cause, remedy] : result.*list)
      all.push_back({{"kind", kind}, {"cause", cause}, {"remedy", remedy.empty() ? Json() : Json(remedy)}});
  }
  return all;
}

// The texts count, since older results have only those. The parts tell where each is divided.
void restore_parts(const Json& stored, Result& result) {
  std::map<std::string, Diagnostic> by_text;
  for (const Json& one : stored) {
    const Diagnostic whole{one.at("cause"), one.at("remedy").get<std::optional<std::string>>().value_or("")};
    by_text[whole.text()] = whole;
  }
  for (const auto& [kind, list] : kDiagnosticLists) {
    for (Diagnostic& diagnostic : result.*list) {
      if (const auto found = by_text.find(diagnostic.text()); found != by_text.end()) diagnostic = found->second;
    }
  }
}

}  // namespace

void to_json(Json& json, const Result& result) {
  const Result& object = result;
  GRADMARK_WRITE_FIELDS(RESULT_HEAD)
  json["diagnostics"] = diagnostics_json(result);
  json["case"] = result.settings;
  Json& requested = json["requested"] = Json::object();
  for (const auto& [name, text] : result.requested) {
    // A number where that loses nothing of what was typed.
    const auto number = parse_number<int64_t>(text);
    requested[name] = number && std::to_string(*number) == text ? Json(*number) : Json(text);
  }
  GRADMARK_WRITE_FIELDS(RESULT_BODY)
  for (const Metric& metric : metrics()) {
    Json* place = &json;
    for (const std::string& part : metric.field.path) place = &(*place)[part];
    *place = metric.field.write(result);
  }
  GRADMARK_WRITE_FIELDS(RESULT_TAIL)
}

void from_json(const Json& json, Result& result) {
  Result& object = result;
  GRADMARK_READ_FIELDS(RESULT_HEAD, RESULT_BODY, RESULT_TAIL)
  for (const Metric& metric : metrics()) {
    const std::span path(metric.field.path);
    const Json* holder = &json;
    for (const std::string& part : path.first(path.size() - 1))
      holder = holder != nullptr && holder->contains(part) ? &holder->at(part) : nullptr;
    if (holder != nullptr) metric.field.read(result, *holder, path.back().c_str());
  }
  restore_parts(json.value("diagnostics", Json::array()), result);
  json.at("case").get_to(result.settings);
  const Json requested = json.value("requested", Json::object());
  for (const auto& [name, value] : requested.items()) {
    result.requested[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
}

Json members_schema(const Result& object) {
  Json json;
  GRADMARK_DESCRIBE_FIELDS(RESULT_HEAD, RESULT_BODY, RESULT_TAIL)
  return json;
}

}  // namespace gradmark
