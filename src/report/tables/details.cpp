#include "report/tables/details.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/text/units.h"
#include "report/tables/cells.h"
#include "report/tables/token_serving.h"

namespace gradmark {
namespace {

Cell rate_cell(std::optional<double> value, const std::string& unit) {
  return value ? Cell(format_rate(*value, unit), value) : Cell();
}

DataTable peaks_table(const Result& result) {
  DataTable table{"peaks", "Peaks", {{"peak"}, {"measured"}, {"data_sheet"}, {"share"}}};
  for (const ProbedPeak& peak : result.peaks) {
    table.rows.push_back({peak.name, rate_cell(peak.measured, peak.unit), rate_cell(peak.data_sheet, peak.unit),
                          peak.data_sheet ? share_cell(peak.measured / *peak.data_sheet) : Cell()});
  }
  if (result.peak.source) table.note = fmt::format("The stated peaks are from the {}.", *result.peak.source);
  return table;
}

std::vector<LayerTime> by_kind(const std::vector<LayerTime>& layers) {
  std::vector<LayerTime> kinds;
  for (const LayerTime& layer : layers) {
    auto same = std::ranges::find_if(kinds, [&](const LayerTime& kind) {
      return kind.name == layer.kind && kind.phase == layer.phase && kind.bound == layer.bound;
    });
    if (same == kinds.end())
      same = kinds.insert(same, {.name = layer.kind, .phase = layer.phase, .bound = layer.bound});
    same->seconds += layer.seconds;
    same->flops += layer.flops;
    same->bytes += layer.bytes;
  }
  return kinds;
}

DataTable with_layers(DataTable table, std::vector<LayerTime> layers, size_t most, double step_seconds) {
  std::ranges::stable_sort(layers, std::greater(), &LayerTime::seconds);
  layers.resize(std::min(most, layers.size()));
  table.columns.insert(
      table.columns.end(),
      {{"phase"}, {"bound_by"}, {"seconds", "time"}, {"share"}, {"gflops", "GFLOP/s"}, {"gb_per_second", "GB/s"}});
  for (const LayerTime& layer : layers) {
    if (layer.seconds <= 0) continue;
    table.rows.push_back({layer.name, name_of(layer.phase), name_of(layer.bound),
                          quantity_cell(layer.seconds, Unit::kSeconds), share_cell(layer.seconds / step_seconds),
                          layer.flops > 0 ? figure_cell(layer.flops / layer.seconds / 1e9) : Cell(),
                          figure_cell(layer.bytes / layer.seconds / 1e9)});
  }
  return table;
}

DataTable trials_table(const Result& result) {
  DataTable table{
      "trials",
      "The server's trials",
      {{"rate", "requests/s tried"}, {"served_rate", "served/s"}, {"requests"}, {"p99_ms", "p99"}, {"outcome"}}};
  for (const ServerTrial& trial : result.serving.trials) {
    const char* fault = trial.fell_behind ? "the queue grew" : "too many were late";
    table.rows.push_back({figure_cell(trial.rate), figure_cell(trial.served_rate), count_cell(trial.requests),
                          quantity_cell(trial.p99_ms, Unit::kMilliseconds), trial.passed ? "within the limit" : fault});
  }
  return table;
}

DataTable stages_table(const Result& result) {
  DataTable table{
      "stages",
      "Each stage of the input alone",
      {{"stage", "stage, alone"}, {"threads"}, {"images_per_second", "images/s"}, {"mb_per_second", "MB/s"}}};
  for (const Stage& stage : result.stages)
    table.rows.push_back({stage.name, count_cell(stage.threads), figure_cell(stage.images_per_second),
                          figure_cell(stage.mb_per_second)});
  return table;
}

DataTable collective_table(const Result& result) {
  const std::string name = name_of(result.settings.exchange.operation.value_or(Collective::kAllReduce));
  DataTable table{
      name,
      "The " + name + " by size",
      {{"bytes", name + " bytes"}, {"seconds", "time"}, {"algbw", "algorithm bandwidth"}, {"busbw", "bus bandwidth"}}};
  for (const CollectiveTiming& row : result.communication.sweep) {
    table.rows.push_back({count_cell(row.bytes), quantity_cell(row.seconds, Unit::kSeconds),
                          quantity_cell(row.bytes_per_second, Unit::kBytesPerSecond),
                          quantity_cell(row.bus_bytes_per_second, Unit::kBytesPerSecond)});
  }
  return table;
}

DataTable pairs_table(const PairMatrix& matrix) {
  constexpr size_t kMostPairs = 28;
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t a = 0; a < matrix.ends.size(); ++a) {
    for (size_t b = a + 1; b < matrix.ends.size(); ++b) pairs.emplace_back(a, b);
  }
  const size_t shown = std::min(kMostPairs, pairs.size());
  std::ranges::partial_sort(pairs, pairs.begin() + static_cast<ptrdiff_t>(shown), {},
                            [&](const auto& pair) { return matrix.between(pair.first, pair.second); });
  DataTable table{"pairs",
                  "Pairs of ranks, the slowest first",
                  {{"rank"}, {"host"}, {"peer"}, {"peer_host"}, {"bytes_per_second", "each way"}}};
  for (const auto& [a, b] : std::span(pairs).first(shown)) {
    table.rows.push_back({count_cell(a), matrix.ends[a].host, count_cell(b), matrix.ends[b].host,
                          quantity_cell(matrix.between(a, b), Unit::kBytesPerSecond)});
  }
  table.note = fmt::format("Both send {} at once.", format_bytes(static_cast<double>(matrix.bytes)));
  if (shown < pairs.size())
    table.note +=
        fmt::format(" The result has all {} pairs, and an HTML report draws them.", format_count(std::ssize(pairs)));
  return table;
}

DataTable projection_table(const Projection& projection, const std::string& unit) {
  DataTable table{"projection", "Projected throughput", {{"ranks"}, {"projected"}, {"unit"}, {"low"}, {"high"}}};
  for (const ProjectedPoint& point : projection.points)
    table.rows.push_back(
        {count_cell(point.ranks), figure_cell(point.value), unit, figure_cell(point.low), figure_cell(point.high)});
  table.note = "These values are projected, and were not measured.";
  return table;
}

}  // namespace

std::vector<DataTable> detail_tables(const Result& result) {
  std::vector<DataTable> tables;
  if (!result.peaks.empty()) tables.push_back(peaks_table(result));
  if (const auto& profile = result.profile; profile && result.peak.memory_bytes_per_second) {
    tables.push_back(with_layers({"layer-kinds", "Kinds of layer, by what bounds them", {{"kind", "kind of layer"}}},
                                 by_kind(profile->layers), 12, profile->seconds));
    tables.push_back(with_layers({"slowest-layers", "The slowest layers", {{"layer", "slowest layers"}}},
                                 profile->layers, 8, profile->seconds));
  }
  tables.push_back(result.settings.serves_tokens() ? token_trials_table(result) : trials_table(result));
  if (!result.stages.empty()) tables.push_back(stages_table(result));
  if (!result.communication.sweep.empty()) tables.push_back(collective_table(result));
  for (const PairMatrix& matrix : result.pairs) tables.push_back(pairs_table(matrix));
  if (result.projection) tables.push_back(projection_table(*result.projection, result.model.unit));
  std::erase_if(tables, [](const DataTable& table) { return table.rows.empty(); });
  return tables;
}

DataTable ranks_table(const Result& result) {
  if (result.ranks.size() < 2 || result.settings.mode == Mode::kProbe || result.settings.mode == Mode::kCheckpoint)
    return {};
  DataTable table{"ranks",
                  "Each rank",
                  {{"rank"},
                   {"host"},
                   {"device"},
                   {"throughput"},
                   {"unit"},
                   {"input_wait"},
                   {"exchange_wait", "communication wait"}}};
  for (const RankFacts& rank : result.ranks) {
    table.rows.push_back({count_cell(rank.rank), rank.host, rank.device, figure_cell(rank.samples_per_second),
                          result.model.unit,
                          result.settings.reads_data() ? share_cell(rank.input_wait / rank.seconds) : Cell(),
                          result.settings.in_lockstep() ? share_cell(rank.communication_wait / rank.seconds) : Cell()});
  }
  return table;
}

}  // namespace gradmark
