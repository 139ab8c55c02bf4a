#include "compat/dllogger.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <ctime>

#include "base/error.h"

namespace gradmark {
namespace {

std::string python_time(WallTime time) {
  const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(time.time_since_epoch()).count();
  return fmt::format("{}.{:06}", local_time(time, "%F %T"), micros % 1'000'000);
}

// With the spaces of Python's json.dumps().
std::string python_json(const Json& value) {
  if (!value.is_structured()) return to_text(value, -1);
  std::vector<std::string> parts;
  for (const auto& [key, item] : value.items())
    parts.push_back((value.is_object() ? to_text(key, -1) + ": " : "") + python_json(item));
  return value.is_object() ? "{" + join(parts, ", ") + "}" : "[" + join(parts, ", ") + "]";
}

}  // namespace

std::string local_time(WallTime time, const char* format) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  ::localtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

std::string python_text(const Json& value) {
  if (value.is_null()) return "None";
  if (value.is_boolean()) return value.get<bool>() ? "True" : "False";
  if (value.is_string()) return value;
  const std::string text = python_json(value);
  return value.is_array() ? "(" + text.substr(1, text.size() - 2) + ")" : text;
}

std::string dllogger_prefix(WallTime time) { return fmt::format("DLL {} - ", python_time(time)); }

DlLogger::DlLogger(const fs::path& file)
    : path_(file), file_(::open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (!file_) {
    throw InputError(fmt::format("cannot write {}: {}", file.string(), errno_text(errno)),
                     "give --results_dir a folder that you can write to");
  }
}

std::string DlLogger::log(const Json& step, const Json& data) {
  const WallTime time = std::chrono::system_clock::now();
  write(time, {{"type", "LOG"}, {"step", step}, {"data", data}});
  std::string line = dllogger_prefix(time) + python_text(step);
  for (const auto& [key, value] : data.items())
    line += fmt::format(" {} : {} {}", key, python_text(value), units_[key]);
  return line + "\n";
}

void DlLogger::set_unit(const std::string& metric, const Json& unit) {
  units_[metric] = python_text(unit);
  write(std::chrono::system_clock::now(), {{"type", "METADATA"}, {"metric", metric}, {"metadata", {{"unit", unit}}}});
}

void DlLogger::write(WallTime time, const Json& fields) {
  const auto seconds = [](auto span) { return fmt::format("{:.6f}", std::chrono::duration<double>(span).count()); };
  Json record{{"timestamp", seconds(time.time_since_epoch())},
              {"datetime", python_time(time)},
              {"elapsedtime", seconds(time - start_)}};
  record.update(fields);
  if (!write_all(file_.get(), "DLLL " + python_json(record) + "\n"))
    throw Error(fmt::format("cannot write {}: {}", path_.string(), errno_text(errno)), "make room there");
}

}  // namespace gradmark
