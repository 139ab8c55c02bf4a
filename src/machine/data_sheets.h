#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "machine/gpu.h"

namespace gradmark {

// A GPU's peaks as its maker states them: dense, with sums in fp32. A precision that it lacks, or whose peak
// is not known, has none. They are in data_sheets.yaml, and in the file that GRADMARK_DATA_SHEETS names.
struct DataSheet {
  std::string name;
  int multiprocessors = 0;
  // FLOP/s.
  std::optional<double> fp32, tf32, fp16, bf16;
  // The smallest that it is sold with.
  double gibibytes = 0;
  double memory_bytes_per_second = 0;
};

// In lower case. "RTX4090" and "RTX-4090" have the same words. A size, such as "22.5 GB", is one.
std::vector<std::string> words_in_gpu_name(std::string_view name);

// "10gb" of a MIG profile or a card, or "10c" that ends a vGPU profile.
std::optional<double> gibibytes_in(const std::string& word, bool ends_name);

// Whether a GPU's name has all these words, in any order and case, and none that makes it another product.
bool gpu_name_has(std::string_view name, std::string_view wanted);

// Throws InputError if the user's file of data sheets is wrong, as all that follow do.
void check_data_sheets();

// By the name that the driver gives, or a short one such as "T4". Nothing if its multiprocessors are not known.
std::optional<DataSheet> find_data_sheet(std::string_view name);

// For a MIG instance, scaled by its share of the multiprocessors and of the memory.
std::optional<DataSheet> data_sheet_of(const Gpu& gpu);

// The memory that programs get on a GPU ("T4", "V100-32GB"), a MIG profile ("2g.10gb"), a vGPU profile
// ("grid_a100-2-10c") or a plain size ("24GB"). Throws InputError.
double usable_memory_of(std::string_view profile);

}  // namespace gradmark
