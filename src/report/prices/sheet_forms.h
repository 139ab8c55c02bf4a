#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "report/prices/sheet.h"

// The two forms of a price file, and what their readers share.
namespace gradmark {

constexpr int64_t kLargestSheet = 64'000'000;

constexpr int64_t kMostCells = 2'000'000;
constexpr const char* kSeeExample = "docs/prices.example.csv shows the form";

// Each fills a sheet that has only its file so far. They throw InputError.
void read_csv(Sheet& sheet, std::string_view text, const std::vector<std::string>& name_keys);
void read_yaml(Sheet& sheet, const std::string& text);

// Trimmed, and with plain spaces for Unicode's.
std::string tidy_cell(std::string text);

// Each cell is kept with its heading, and YAML's aliases and shared keys let a small file stand for a huge one.
class CellCounter {
 public:
  explicit CellCounter(const Sheet& sheet) : sheet_(&sheet) {}

  void count(std::string_view key, std::string_view value) {
    bytes_ += std::ssize(key) + std::ssize(value);
    if (++cells_ > kMostCells || bytes_ > kLargestSheet) {
      throw InputError(sheet_->file.string() + " makes more than 2,000,000 cells, or 64 MB of them with their headings",
                       "keep only the rows that you need");
    }
  }

 private:
  const Sheet* sheet_;
  int64_t cells_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace gradmark
