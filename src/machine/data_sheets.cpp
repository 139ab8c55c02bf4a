#include "machine/data_sheets.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <map>

#include "base/contains.h"
#include "base/error.h"
#include "base/io/lines.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "machine/data_sheet_file.h"

namespace gradmark {

std::map<std::string_view, std::string_view> embedded_data_sheets();

namespace {

// Other products that share a listed one's name.
constexpr std::array kOtherProducts{"nvl", "ti", "laptop", "d", "ls", "super", "max", "ws"};

// The driver and ECC keep some: a T4 of 16 GiB gives 14.6, and a 1g.5gb slice 4.75.
constexpr double kUsableShare = 0.92;

constexpr auto kGiveAProfile =
    "give one GPU (T4, V100-32GB), a MIG profile (2g.10gb), a vGPU profile (grid_a100-2-10c) or a size (24GB); "
    "GRADMARK_DATA_SHEETS can name a file of further GPUs";

bool starts_with_digit(std::string_view word) { return !word.empty() && word[0] >= '0' && word[0] <= '9'; }

// "2x", "8xh100", "x4", or the "x" of "8 x A100".
bool counts_gpus(const std::string& word) {
  const size_t digits = std::min(word.find_first_not_of("0123456789"), word.size());
  return word.substr(digits).starts_with('x') && (digits > 0 || word.size() == 1 || starts_with_digit(word.substr(1)));
}

// The user's come first.
std::vector<SheetRow> all_rows() {
  std::vector<SheetRow> rows;
  if (const auto file = environment_variable("GRADMARK_DATA_SHEETS")) {
    rows = parse_data_sheets(*file, read_text(*file, 1'000'000));
    for (SheetRow& row : rows) row.is_users = true;
  }
  for (const auto& [name, text] : embedded_data_sheets())
    std::ranges::move(parse_data_sheets(std::string(name), std::string(text)), std::back_inserter(rows));
  return rows;
}

const std::vector<SheetRow>& sheet_rows() {
  static const std::vector<SheetRow> rows = all_rows();
  return rows;
}

// Of those that fit, the first with the most words.
const SheetRow* row_for(std::string_view name) {
  const SheetRow* best = nullptr;
  for (const SheetRow& row : sheet_rows()) {
    if (gpu_name_has(name, row.name) &&
        (best == nullptr || words_in_gpu_name(row.name).size() > words_in_gpu_name(best->name).size()))
      best = &row;
  }
  return best;
}

// Where the row does not know the multiprocessors, they are `if_unknown`.
std::optional<DataSheet> sheet_for(std::string_view name, std::optional<int> if_unknown) {
  const SheetRow* row = row_for(name.substr(0, name.find(" MIG ")));
  if (row == nullptr || !row->memory_gb_per_second) return std::nullopt;
  const auto multiprocessors = row->multiprocessors ? row->multiprocessors : if_unknown;
  if (!multiprocessors) return std::nullopt;
  const auto flops = [](std::optional<double> tera) { return tera ? std::optional(*tera * 1e12) : std::nullopt; };
  return DataSheet{row->name + (row->is_users ? " (user-supplied)" : ""),
                   *multiprocessors,
                   flops(row->fp32),
                   flops(row->tf32),
                   flops(row->fp16),
                   flops(row->bf16),
                   row->memory_gib,
                   *row->memory_gb_per_second * 1e9};
}

}  // namespace

std::vector<std::string> words_in_gpu_name(std::string_view name) {
  std::string text = lower_case(name);
  for (const char* word : {"rtx", "pro", "ada"}) text = replace_all(text, word, fmt::format(" {} ", word));
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_in_number = (text[i] == '.' || text[i] == ',') && i > 0 && starts_with_digit(text.substr(i - 1, 1)) &&
                              starts_with_digit(text.substr(i + 1, 1));
    if (!is_in_number && std::isalnum(static_cast<unsigned char>(text[i])) == 0) text[i] = ' ';
  }
  std::vector<std::string> words;
  for (std::string& word : split_words(text)) {
    if (!words.empty() && starts_with_digit(words.back()) && contains({"g", "gb", "gib", "mb", "mib"}, word)) {
      words.back() += word;
    } else {
      words.push_back(std::move(word));
    }
  }
  return words;
}

std::optional<double> gibibytes_in(const std::string& word, bool ends_name) {
  const size_t digits = std::min(word.find_first_not_of("0123456789."), word.size());
  const std::string unit = word.substr(digits);
  const double number = parse_number<double>(word.substr(0, digits)).value_or(0);
  if (number <= 0) return std::nullopt;
  if (unit == "mb" || unit == "mib") return number / 1024;
  const bool is_series = ends_name && contains({"a", "b", "c", "q", "ame", "bme", "cme", "qme"}, unit);
  // Up to "7g", it counts a MIG profile's slices.
  return unit == "gb" || unit == "gib" || (unit == "g" && number > 7) || is_series ? std::optional(number)
                                                                                   : std::nullopt;
}

bool gpu_name_has(std::string_view name, std::string_view wanted) {
  const std::vector<std::string> words = words_in_gpu_name(name);
  const std::vector<std::string> needed = words_in_gpu_name(wanted);
  return !needed.empty() && std::ranges::all_of(needed, [&](const auto& word) { return contains(words, word); }) &&
         std::ranges::none_of(kOtherProducts,
                              [&](const char* word) { return contains(words, word) && !contains(needed, word); });
}

void check_data_sheets() {
  if (environment_variable("GRADMARK_DATA_SHEETS")) sheet_rows();
}

std::optional<DataSheet> find_data_sheet(std::string_view name) { return sheet_for(name, std::nullopt); }

std::optional<DataSheet> data_sheet_of(const Gpu& gpu) {
  // The name alone decides, since NVML may be missing.
  const bool is_whole = gpu.name.find(" MIG ") == std::string::npos && !gpu.mig_enabled;
  auto sheet = sheet_for(gpu.name, is_whole ? gpu.multiprocessors : std::nullopt);
  if (!sheet || !gpu.multiprocessors || !gpu.memory_bytes) return std::nullopt;
  if (is_whole) return gpu.multiprocessors == sheet->multiprocessors ? sheet : std::nullopt;
  for (std::optional<double>* flops : {&sheet->fp32, &sheet->tf32, &sheet->fp16, &sheet->bf16}) {
    if (*flops) **flops *= static_cast<double>(*gpu.multiprocessors) / sheet->multiprocessors;
  }
  const double eighths = std::round(8 * static_cast<double>(*gpu.memory_bytes) / (sheet->gibibytes * 0x1p30));
  sheet->memory_bytes_per_second *= std::clamp(eighths, 1.0, 8.0) / 8;
  sheet->name = fmt::format("{}, {} of {} multiprocessors", sheet->name, *gpu.multiprocessors, sheet->multiprocessors);
  return sheet;
}

double usable_memory_of(std::string_view profile) {
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("--fit: the memory of '{}' is not known{}", profile, why), kGiveAProfile);
  };
  const std::vector<std::string> words = words_in_gpu_name(profile);
  if (std::ranges::any_of(words, counts_gpus)) refuse(", since a model has to fit on each GPU by itself");
  // The last counts: "A100-80GB MIG 1g.10gb".
  for (size_t i = words.size(); i-- > 0;) {
    if (const auto size = gibibytes_in(words[i], i > 0 && i + 1 == words.size())) return kUsableShare * *size * 0x1p30;
  }
  const SheetRow* row = row_for(profile);
  if (row == nullptr) throw InputError(fmt::format("--fit: the memory of '{}' is not known", profile), kGiveAProfile);
  for (const std::string& word : words) {
    if (starts_with_digit(word) && !contains(words_in_gpu_name(row->name), word) &&
        parse_number<double>(word) != row->memory_gib)
      refuse(fmt::format(", since {} is neither part of a GPU's name nor a size with its unit", word));
  }
  return kUsableShare * row->memory_gib * 0x1p30;
}

}  // namespace gradmark
