#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a replaced tool's flags are, and what becomes of each.
namespace gradmark {

// A refused flag may still be given its default.
enum class Treatment : uint8_t { kHonoured, kIgnored, kRefused };
constexpr auto names_of(Treatment /*tag*/) { return std::array{"honoured", "ignored", "refused"}; }

struct FlagRow {
  // Words of the form "name,alias:TYPE=default". TYPE is b, i, f, s, or choices between bars.
  std::string_view flags;
  Treatment treatment = Treatment::kHonoured;
  // For a refusal, "cause; way out".
  std::string_view text;
};

enum class FlagType : uint8_t { kBool, kInteger, kReal, kText, kChoice };

struct Flag {
  // The first is the one that it is known by.
  std::vector<std::string> names;
  FlagType type = FlagType::kText;
  std::vector<std::string> choices;
  std::optional<std::string> usual;
  FlagRow row;

  // The one spelling of a value: "true", "255", "0.1". Throws InputError.
  std::string normalised(const std::string& value) const;
};

struct FlagTable {
  FlagTable(std::string tool_name, std::vector<FlagRow> all_rows);

  // By any of its names.
  const Flag* find(std::string_view name) const;

  std::string tool;
  std::vector<FlagRow> rows;
  std::vector<Flag> flags;
};

std::string flags_as_help(const FlagTable& table);
std::string flags_as_markdown(const FlagTable& table);

}  // namespace gradmark
