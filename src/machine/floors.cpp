#include "machine/floors.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/contains.h"
#include "machine/data_sheets.h"

namespace gradmark {

std::map<std::string_view, std::string_view> embedded_floors();

namespace {

bool row_fits(const YAML::Node& row, const FloorQuestion& question) {
  const Gpu& gpu = question.gpu;
  const bool is_whole = !gpu.is_mig_instance() && !gpu.mig_enabled && !gpu.vgpu_profile;
  const auto is_named = [&](const std::string& name) { return is_whole && gpu_name_has(gpu.name, name); };
  return contains(row["figures"].as<std::vector<std::string>>(), question.figure) &&
         (!row["gpus"] || std::ranges::any_of(row["gpus"].as<std::vector<std::string>>(), is_named)) &&
         question.ranks >= row["least_gpus"].as<int>(1) &&
         (!row["pcie_generation"] || gpu.pcie_generation == row["pcie_generation"].as<int>());
}

// What a row's share is of, and its name.
std::optional<Floor> whole_of(const YAML::Node& row, const FloorQuestion& question) {
  if (const YAML::Node rate = row["nvlink_gb_per_second"])
    return Floor{1e9 * rate.as<double>(), fmt::format("the data sheet's {} GB/s of NVLink each way", rate.Scalar())};
  if (question.figure == kProducts || question.figure == kMemoryBandwidth) {
    const auto sheet = data_sheet_of(question.gpu);
    if (!sheet) return std::nullopt;
    const std::optional<double> products = sheet->bf16 ? sheet->bf16 : sheet->fp16;
    const std::optional<double> stated = question.figure == kProducts ? products : sheet->memory_bytes_per_second;
    return stated ? std::optional(Floor{*stated, "the data sheet of the " + sheet->name}) : std::nullopt;
  }
  const std::optional<int> generation = question.gpu.pcie_generation;
  if (!generation || !question.pcie_width) return std::nullopt;
  // A lane carries 985 MB/s in the third generation, and about twice as much in each one than in the one before.
  return Floor{std::ldexp(985e6, *generation - 3) * *question.pcie_width,
               fmt::format("what PCIe {}.0 x{} carries each way", *generation, *question.pcie_width)};
}

}  // namespace

std::optional<Floor> built_in_floor(const FloorQuestion& question) {
  static const YAML::Node rows = YAML::Load(std::string(embedded_floors().at("floors.yaml")));
  for (const YAML::Node& row : rows) {
    if (!row_fits(row, question)) continue;
    if (row["floor"]) return Floor{row["floor"].as<double>(), row["source"].as<std::string>()};
    const auto share = row["share"].as<double>();
    const std::optional<Floor> whole = whole_of(row, question);
    if (!whole) return std::nullopt;
    return Floor{share * whole->value, fmt::format("derived: {:g}% of {}", 100 * share, whole->source)};
  }
  return std::nullopt;
}

}  // namespace gradmark
