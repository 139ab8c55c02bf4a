#include "worker/telemetry/roofline.h"

#include <algorithm>

#include "base/math/quantile.h"
#include "engines/peaks.h"
#include "graph/counts.h"
#include "machine/data_sheets.h"

namespace gradmark {
namespace {

constexpr double kQuickSeconds = 0.15;
constexpr double kProbeSeconds = 1;

std::optional<DataSheet> sheet_of(const ResolvedCase& resolved) {
  return resolved.machine.gpu ? data_sheet_of(*resolved.machine.gpu) : std::nullopt;
}

std::optional<double> stated_peak(const std::optional<DataSheet>& sheet, DType type) {
  if (!sheet) return std::nullopt;
  const std::map<DType, std::optional<double>> stated{{DType::kFp32, sheet->fp32},
                                                      {DType::kTf32, sheet->tf32},
                                                      {DType::kBf16, sheet->bf16},
                                                      {DType::kFp16, sheet->fp16}};
  return stated.contains(type) ? stated.at(type) : std::nullopt;
}

LayerTime describe_span(const ResolvedCase& resolved, const ProfileSpan& span) {
  const Graph& graph = resolved.graph;
  const EngineSettings& settings = resolved.engine_settings;
  LayerTime layer{.phase = span.phase};
  if (const Handwritten* model = graph.handwritten(); model != nullptr && span.phase <= Phase::kBackward) {
    const int passes = span.phase == Phase::kBackward ? 2 : 1;
    layer.name = layer.kind = "model";
    layer.flops = passes * model->flops;
    layer.bytes = passes * static_cast<double>(parameter_count(graph)) * activation_bytes(settings.precision);
    return layer;
  }
  if (span.nodes.empty() && !settings.strategy.is_plain() && span.phase != Phase::kUpdate) {
    layer.name = layer.kind = span.phase == Phase::kExchange ? "exchange" : "copy";
    return layer;
  }
  if (span.nodes.empty()) {
    layer.name = layer.kind = span.phase == Phase::kUpdate ? "optimizer" : "all-reduce";
    // An update reads the gradients, and reads and writes the weights and their state.
    const int passes = span.phase == Phase::kUpdate ? 3 + 2 * settings.optimizer.slots() : 1;
    layer.bytes = 4.0 * passes * static_cast<double>(trained_parameter_count(graph)) / settings.strategy.ranks;
    return layer;
  }
  std::vector<std::string> kinds;
  for (const int id : span.nodes) {
    kinds.push_back(kind_of(graph.nodes[id].operation));
    layer.flops += flop_count(graph, graph.nodes[id], span.phase);
  }
  layer.kind = join(kinds, "+");
  layer.name = graph.nodes[span.nodes.front()].name;
  if (layer.name.empty()) layer.name = layer.kind;
  layer.bytes = traffic_count(graph, span.nodes, span.phase, settings.precision);
  return layer;
}

}  // namespace

Peak find_peak(const ResolvedCase& resolved) {
  const Case& settings = resolved.settings;
  // Only some products are in fp8, so MFU is of bf16's peak, as in torchtitan.
  const bool is_fp8 = settings.precision == Precision::kFp8;
  const DType arithmetic = is_fp8 ? DType::kBf16 : resolved.engine_settings.policy().products;
  const std::string remark = is_fp8 ? ", in bf16" : "";
  const auto sheet = sheet_of(resolved);
  const bool needs_bandwidth = settings.profile || settings.serving.new_tokens;
  if (const auto stated = stated_peak(sheet, arithmetic); stated && sheet) {
    return {.flops_per_second = stated,
            .source = "data sheet: " + sheet->name + remark,
            .memory_bytes_per_second = needs_bandwidth ? std::optional(sheet->memory_bytes_per_second) : std::nullopt};
  }
  const auto peaks = peaks_of(resolved.engine_settings);
  Peak peak{.flops_per_second =
                peaks->operations_per_second(arithmetic, resolved.machine.gpu ? kProbeSeconds : kQuickSeconds),
            .source = "measured" + remark};
  if (needs_bandwidth) peak.memory_bytes_per_second = peaks->memory_bytes_per_second(kQuickSeconds);
  return peak;
}

std::vector<ProbedPeak> probe_peaks(const ResolvedCase& resolved, SupervisorChannel& channel) {
  const auto sheet = sheet_of(resolved);
  const auto probe = peaks_of(resolved.engine_settings);
  std::vector<ProbedPeak> peaks;
  for (const DType type : kProbedTypes) {
    channel.progress("timing " + name_of(type));
    if (const auto rate = probe->operations_per_second(type, kProbeSeconds))
      peaks.push_back({name_of(type), type == DType::kInt8 ? "OP/s" : "FLOP/s", *rate, stated_peak(sheet, type)});
  }
  if (peaks.empty()) throw DoesNotFit("the GPU has too little free memory for any test", "stop what else uses it");
  channel.progress("timing the memory");
  peaks.push_back({"memory", "B/s", probe->memory_bytes_per_second(kProbeSeconds),
                   sheet ? std::optional(sheet->memory_bytes_per_second) : std::nullopt});
  if (const auto rate = probe->upload_bytes_per_second(kProbeSeconds))
    peaks.push_back({"host to device", "B/s", *rate});
  return peaks;
}

Profile profile_step(const ResolvedCase& resolved, Workload& workload, const Inputs& inputs) {
  // The first is slowed by what the window did not need.
  workload.profile(inputs);
  const std::array passes{workload.profile(inputs), workload.profile(inputs), workload.profile(inputs)};
  Profile profile;
  for (size_t i = 0; i < passes[0].size(); ++i) {
    const double seconds = median_of({passes[0][i].seconds, passes[1].at(i).seconds, passes[2].at(i).seconds});
    profile.layers.push_back(describe_span(resolved, passes[0][i]));
    profile.seconds += profile.layers.back().seconds = seconds;
  }
  return profile;
}

}  // namespace gradmark
