#include "report/prices/sheet.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <set>

#include "base/among.h"
#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"

namespace gradmark {
namespace {

constexpr int64_t kLargestSheet = 64'000'000;
// The YAML library takes several hundred bytes for each value.
constexpr int64_t kLargestYamlSheet = 1'000'000;
constexpr size_t kLongestRow = 10'000;
constexpr int64_t kMostCells = 2'000'000;
constexpr const char* kSeeExample = "docs/prices.example.csv shows the form";

// Older spreadsheets save Windows-1252, whose only letter above Latin-1 that matters here is the euro sign.
std::string as_utf8(const std::string& text) {
  bool valid = true;
  for (size_t i = 0; i < text.size() && valid; ++i) {
    const int length = std::countl_one(static_cast<uint8_t>(text[i]));
    valid = length != 1 && length <= 4;
    for (int more = 1; more < length && valid; ++more) {
      ++i;
      valid = i < text.size() && (text[i] & 0xc0) == 0x80;
    }
  }
  if (valid) return text;
  std::string converted;
  for (const uint8_t byte : as_bytes(text)) {
    if (byte == 0x80) {
      converted += "€";
    } else if (byte > 0x80) {
      converted += {static_cast<char>(0xc0 | byte >> 6), static_cast<char>(0x80 | (byte & 0x3f))};
    } else {
      converted += static_cast<char>(byte);
    }
  }
  return converted;
}

std::string tidy_cell(std::string text) {
  for (const std::string_view space : {"\u00a0", "\u202f", "\u2009", "\u200b", "\ufeff"}) {
    if (text.find(space) != std::string::npos) text = replace_all(text, space, " ");
  }
  return std::string(trim(text));
}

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

// RFC 4180, with spaces allowed around a quoted cell.
class CsvReader {
 public:
  CsvReader(std::string_view text, char separator) : text_(text), separator_(separator) {}

  bool at_end() const { return at_ >= text_.size() || met_long_row_; }
  int line() const { return line_; }
  bool has_open_quote() const { return quoted_; }
  // Such a row is cut short, and ends the text.
  bool met_long_row() const { return met_long_row_; }

  // A comment gives no cells.
  std::vector<std::string> next_row() {
    if (text_[at_] == '#') {
      at_ = std::min(text_.find('\n', at_), text_.size()) + 1;
      ++line_;
      return {};
    }
    std::vector<std::string> cells(1);
    for (const size_t start = at_; !at_end();) {
      const char c = text_[at_++];
      met_long_row_ = at_ - start > kLongestRow;
      if (c == '\n') ++line_;
      if (c == '"' && quoted_ && !at_end() && text_[at_] == '"') {
        cells.back() += text_[at_++];
      } else if (c == '"' && (quoted_ || trim(cells.back()).empty())) {
        quoted_ = !quoted_;
      } else if (quoted_ || (c != separator_ && c != '\n')) {
        cells.back() += c;
      } else if (c == '\n') {
        break;
      } else {
        cells.emplace_back();
      }
    }
    for (std::string& cell : cells) cell = tidy_cell(std::move(cell));
    return cells;
  }

 private:
  std::string_view text_;
  char separator_;
  size_t at_ = 0;
  int line_ = 1;
  bool quoted_ = false;
  bool met_long_row_ = false;
};

void add_heading(Sheet& sheet, const std::string& heading, int line) {
  if (sheet.headings.emplace(column_key(heading), heading).second) return;
  throw InputError(fmt::format("{}: there are two columns '{}'", sheet.where({line}), heading), "keep one of them");
}

void read_rows(Sheet& sheet, CsvReader& reader, const std::vector<std::string>& headings) {
  std::vector<std::string> keys;
  for (const std::string& heading : headings) {
    keys.push_back(column_key(heading));
    if (!keys.back().empty()) add_heading(sheet, heading, reader.line() - 1);
  }
  CellCounter counter(sheet);
  while (!reader.at_end()) {
    SheetRecord record{reader.line()};
    const std::vector<std::string> cells = reader.next_row();
    if (reader.met_long_row()) {
      throw InputError(sheet.where(record) + ": the row is longer than 10,000 characters",
                       "check that its quotes are closed");
    }
    for (size_t i = 0; i < std::max<size_t>(1, cells.size()); ++i)
      counter.count(i < keys.size() ? keys[i] : "", i < cells.size() ? cells[i] : "");
    if (reader.has_open_quote()) throw InputError(sheet.where(record) + ": a quote is never closed", "close it");
    if (cells == headings) continue;
    if (cells.size() > keys.size() && (sheet.separator == ',' || !cells.back().empty()) &&
        std::any_of(cells.begin() + std::ssize(keys), cells.end(), [](const auto& cell) { return !cell.empty(); })) {
      throw InputError(
          fmt::format("{}: there are {} cells under {} headings", sheet.where(record), cells.size(), keys.size()),
          fmt::format("put quotes around a cell that has a '{}' in it", sheet.separator));
    }
    for (size_t i = 0; i < std::min(cells.size(), keys.size()); ++i) {
      if (!cells[i].empty() && !keys[i].empty()) record.cells[keys[i]] = cells[i];
    }
    if (!record.cells.empty()) sheet.records.push_back(std::move(record));
  }
}

void read_csv(Sheet& sheet, std::string_view text, const std::vector<std::string>& name_keys) {
  const auto is_name = [&](const std::string& cell) { return is_among(column_key(cell), name_keys); };
  for (const char separator : {',', ';', '\t', '|'}) {
    for (CsvReader reader(text, separator); !reader.at_end() && reader.line() < 100;) {
      const std::vector<std::string> cells = reader.next_row();
      if (reader.met_long_row()) break;
      if (std::ssize(cells) - std::ranges::count(cells, "") < 2 || std::ranges::none_of(cells, is_name)) continue;
      sheet.separator = separator;
      return read_rows(sheet, reader, cells);
    }
  }
  throw InputError(sheet.file.string() + ": no row has the headings, which are `label` and at least one price",
                   kSeeExample);
}

void add_yaml_record(Sheet& sheet, const YAML::Node& node, SheetRecord record, CellCounter& counter) {
  for (const auto& [key, value] : record.cells) counter.count(key, value);
  record.line = node.Mark().line + 1;
  if (!node.IsMap()) throw InputError(sheet.where(record) + ": a system needs keys, such as `on_demand: 3.06`");
  std::set<std::string> own;
  for (const auto& entry : node) {
    counter.count(entry.first.Scalar(), entry.second.Scalar());
    const auto heading = entry.first.as<std::string>();
    const std::string key = column_key(heading);
    if (!own.insert(key).second || (!entry.second.IsScalar() && !entry.second.IsNull())) {
      throw InputError(
          fmt::format("{}: '{}' has more than one value", sheet.where({entry.first.Mark().line + 1}), heading),
          "give it one");
    }
    if (sheet.headings.emplace(key, heading).first->second != heading && heading.find('(') != std::string::npos)
      throw InputError(fmt::format("{}: '{}' is spelt differently above", sheet.where(record), heading));
    if (const std::string value = tidy_cell(entry.second.Scalar()); !value.empty()) record.cells[key] = value;
  }
  sheet.records.push_back(std::move(record));
}

// A list of systems, or a map from label to system. Either may stand under `systems`, beside keys that hold for all.
void read_yaml(Sheet& sheet, const std::string& text) {
  const YAML::Node root = YAML::Load(text);
  SheetRecord common;
  CellCounter counter(sheet);
  std::vector<YAML::Node> lists;
  for (const auto& entry : root.IsMap() ? root : YAML::Node()) {
    counter.count(entry.first.Scalar(), entry.second.Scalar());
    const std::string key = column_key(entry.first.as<std::string>());
    if (key == "systems" || key == "prices") lists.push_back(entry.second);
    if (!entry.second.IsScalar()) continue;
    sheet.headings[key] = entry.first.as<std::string>();
    common.cells[key] = tidy_cell(entry.second.Scalar());
  }
  if (lists.empty()) lists.push_back(root);
  sheet.headings["label"] = "label";
  for (const YAML::Node& list : lists) {
    for (const auto& entry : list) {
      counter.count("", "");
      if (list.IsSequence()) {
        add_yaml_record(sheet, entry, common, counter);
      } else if (!entry.second.IsScalar()) {
        SheetRecord named = common;
        named.cells["label"] = entry.first.as<std::string>();
        add_yaml_record(sheet, entry.second, named, counter);
      }
    }
  }
  if (sheet.records.empty() && common.cells.contains("label")) add_yaml_record(sheet, root, {}, counter);
}

}  // namespace

std::string Sheet::where(const SheetRecord& record) const {
  return fmt::format("{}, line {}", file.string(), record.line);
}

std::string column_key(std::string_view heading) {
  std::string key = lower_case(heading.substr(0, heading.find_first_of("([")));
  std::erase_if(key, [](unsigned char c) { return std::isalnum(c) == 0; });
  return key;
}

Sheet read_sheet(const fs::path& file, const std::vector<std::string>& name_keys) {
  Sheet sheet{file};
  const std::string ending = lower_case(file.extension().string());
  const bool is_yaml = ending == ".yaml" || ending == ".yml";
  const std::string text = as_utf8(read_text(file, is_yaml ? kLargestYamlSheet : kLargestSheet));
  if (text.starts_with("PK\x03\x04")) throw InputError(file.string() + " is a workbook", "save it as CSV");
  try {
    if (is_yaml) {
      read_yaml(sheet, text);
    } else {
      read_csv(sheet, text, name_keys);
    }
  } catch (const YAML::Exception& error) {
    throw InputError(fmt::format("{}: {}", sheet.where({error.mark.line + 1}), error.msg), "mend the YAML");
  }
  if (sheet.records.empty()) throw InputError(file.string() + " has no prices", kSeeExample);
  return sheet;
}

}  // namespace gradmark
