#include "machine/data_sheets.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/among.h"
#include "base/error.h"
#include "base/text.h"

namespace gradmark {
namespace {

struct SheetRow {
  // A name must have all these words.
  const char* name;
  int capability, multiprocessors;
  // TFLOP/s, and 0 for none.
  double fp32, tf32, fp16;
  double gibibytes, gigabytes_per_second;
  // Without its variant, a name tells the memory but not the speed.
  const char* family = "";
};

// The first row that fits is taken. vGPU profiles call the 80 GB PCIe card "A100D".
constexpr auto kSheets = std::to_array<SheetRow>({
    {"P100 SXM2", 60, 56, 10.6, 0, 21.2, 16, 732},
    {"P100 PCIe 16GB", 60, 56, 9.3, 0, 18.7, 16, 732, "P100"},
    {"V100 SXM2", 70, 80, 15.7, 0, 125, 16, 900},
    {"V100 PCIe", 70, 80, 14, 0, 112, 16, 900, "V100"},
    {"T4", 75, 40, 8.1, 0, 65, 16, 320},
    {"A10", 86, 72, 31.2, 62.5, 125, 24, 600},
    {"A100 80GB PCIe", 80, 108, 19.5, 156, 312, 80, 1935},
    {"A100D", 80, 108, 19.5, 156, 312, 80, 1935},
    {"A100 80GB", 80, 108, 19.5, 156, 312, 80, 2039},
    {"A100", 80, 108, 19.5, 156, 312, 40, 1555},
    {"L4", 89, 58, 30.3, 60, 121, 24, 300},
    {"L40S", 89, 142, 91.6, 183, 362, 48, 864},
    {"H100 PCIe", 90, 114, 51.2, 378, 756, 80, 2000},
    {"H100 HBM3", 90, 132, 66.9, 494.7, 989.4, 80, 3350, "H100"},
    {"H200", 90, 132, 67, 494.5, 989, 141, 4800},
    {"B200", 100, 148, 80, 1125, 2250, 180, 8000},
    {"RTX 3090", 86, 82, 35.6, 35.6, 71, 24, 936},
    {"RTX 4090", 89, 128, 82.6, 82.6, 165.2, 24, 1008},
});

// Other products that share a listed one's name.
constexpr std::array kOtherProducts{"nvl", "ti", "laptop", "d", "ls"};

// The driver and ECC keep some: a T4 of 16 GiB gives 14.6, and a 1g.5gb slice 4.75.
constexpr double kUsableShare = 0.92;

std::vector<std::string> words_in(std::string_view name) {
  std::string text = lower_case(name);
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  return split_words(text);
}

// "10gb" of a MIG profile or a card, or "10c" of a vGPU profile. The last counts: "A100-80GB MIG 1g.10gb".
std::optional<double> gibibytes_in(const std::vector<std::string>& words) {
  std::optional<double> found;
  for (size_t i = 0; i < words.size(); ++i) {
    const size_t digits = std::min(words[i].find_first_not_of("0123456789"), words[i].size());
    const std::string unit = words[i].substr(digits);
    const bool is_series = i > 0 && i + 1 == words.size() && !unit.empty() &&
                           std::string_view("abcq").find(unit[0]) != std::string::npos &&
                           (unit.size() == 1 || unit.substr(1) == "me");
    const auto number = parse_number<int>(words[i].substr(0, digits));
    if (number > 0 && (unit == "gb" || unit == "gib" || is_series)) found = number;
  }
  return found;
}

}  // namespace

bool gpu_name_has(std::string_view name, std::string_view wanted) {
  const std::vector<std::string> words = words_in(name);
  return !wanted.empty() &&
         std::ranges::all_of(words_in(wanted), [&](const std::string& word) { return is_among(word, words); }) &&
         std::ranges::find_first_of(words, kOtherProducts) == words.end();
}

std::optional<DataSheet> find_data_sheet(std::string_view name) {
  const std::string_view board = name.substr(0, name.find(" MIG "));
  const auto* row = std::ranges::find_if(kSheets, [&](const SheetRow& one) { return gpu_name_has(board, one.name); });
  if (row == kSheets.end()) return std::nullopt;
  const auto flops = [](double tera) { return tera > 0 ? std::optional(tera * 1e12) : std::nullopt; };
  return DataSheet{row->name,
                   row->capability,
                   row->multiprocessors,
                   flops(row->fp32),
                   flops(row->tf32),
                   flops(row->fp16),
                   flops(row->capability >= 80 ? row->fp16 : 0),
                   row->gibibytes,
                   row->gigabytes_per_second * 1e9};
}

std::optional<DataSheet> data_sheet_of(const Gpu& gpu) {
  auto sheet = find_data_sheet(gpu.name);
  if (!sheet || !gpu.multiprocessors || !gpu.memory_bytes) return std::nullopt;
  // The name alone decides, since NVML may be missing.
  if (gpu.name.find(" MIG ") == std::string::npos && !gpu.mig_enabled) {
    return gpu.multiprocessors == sheet->multiprocessors ? sheet : std::nullopt;
  }
  for (std::optional<double>* flops : {&sheet->fp32, &sheet->tf32, &sheet->fp16, &sheet->bf16}) {
    if (*flops) **flops *= static_cast<double>(*gpu.multiprocessors) / sheet->multiprocessors;
  }
  const double eighths = std::round(8 * static_cast<double>(*gpu.memory_bytes) / (sheet->gibibytes * 0x1p30));
  sheet->memory_bytes_per_second *= std::clamp(eighths, 1.0, 8.0) / 8;
  sheet->name = fmt::format("{}, {} of {} multiprocessors", sheet->name, *gpu.multiprocessors, sheet->multiprocessors);
  return sheet;
}

double usable_memory_of(std::string_view profile) {
  auto gibibytes = gibibytes_in(words_in(profile));
  for (const SheetRow& row : kSheets) {
    if (!gibibytes && (gpu_name_has(profile, row.name) || gpu_name_has(profile, row.family))) gibibytes = row.gibibytes;
  }
  if (!gibibytes) {
    throw InputError(
        fmt::format("--fit: the memory of '{}' is not known", profile),
        "give a GPU (T4, V100-32GB), a MIG profile (2g.10gb), a vGPU profile (grid_a100-2-10c) or a size (24GB)");
  }
  return kUsableShare * *gibibytes * 0x1p30;
}

}  // namespace gradmark
