#include "results/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/lines.h"
#include "base/threads.h"
#include "machine/cpu.h"
#include "results/json.h"
#include "results/parse.h"
#include "results/store.h"

namespace gradmark {
namespace {

constexpr int64_t kLargestFile = 256'000'000;
constexpr size_t kMostInFile = 50'000;
// Above what the largest file of real results has. Each object becomes a struct, however empty it is.
constexpr int64_t kMostObjectsInFile = 2'500'000;
constexpr int64_t kMostValuesInFile = 25'000'000;

Result checked_result(const Json& json) {
  if (const double schema = json.at("schema"); schema > kSchema) {
    throw Error(fmt::format("its schema is {}, and this gradmark reads up to {}", schema, kSchema),
                "use a newer gradmark");
  }
  Result result = json;
  const bool has_figure = result.throughput && result.throughput->value > 0;
  if (result.status == Status::kValid && !has_figure) throw Error("it is marked valid, but has no throughput above 0");
  if (result.status != Status::kValid) result.throughput.reset();
  if (result.settings.ranks.value_or(1) < 1) throw Error("its rank count is below 1");
  return result;
}

// One file and what it holds.
struct ResultFile {
  fs::path path;
  bool is_named = false;
  LoadedResults found;
  // Whether it might be another tool's log.
  bool is_foreign = false;
  // Then no more of it is read.
  bool is_overfull = false;

  void guarded(const std::string& where, const std::function<void()>& work) {
    try {
      work();
    } catch (const Json::exception&) {
      found.problems.push_back(where + ": it holds no whole gradmark result");
    } catch (const Error& error) {
      found.problems.push_back(fmt::format("{}: {}", where, reason_from(error)));
    } catch (const std::bad_alloc&) {
      found.problems.push_back(where + ": there is not enough memory to read it");
    }
  }

  // Those that cannot be read count too, since each gets a message.
  void check_room() {
    if (found.results.size() + found.problems.size() < kMostInFile) return;
    found = {};
    is_overfull = true;
    throw Error("it holds more than 50,000 results", "divide it into several files");
  }

  void add(const std::string& where, std::string_view text) {
    check_room();
    int number = 0;
    const Json parsed = parse_result_text(text, [&](const Json& json) {
      check_room();
      guarded(fmt::format("{}, result {}", where, ++number), [&] { found.results.push_back(checked_result(json)); });
    });
    if (!parsed.is_array() && (is_named || !parsed.contains(kTablesKey)))
      found.results.push_back(checked_result(parsed));
  }

  void load() {
    is_foreign = !is_named && path.extension() != ".json";
    if (is_foreign) return;
    guarded(path.string(), [&] {
      // The JSON parser copes with line ends and UTF-8's byte-order mark itself, and much faster.
      std::string text = read_file(path, kLargestFile);
      if (!text.starts_with('{')) text = read_text(path, kLargestFile);
      if (std::ranges::count(text, '{') > kMostObjectsInFile || std::ranges::count(text, ',') > kMostValuesInFile)
        throw Error("it has more than 2,500,000 objects or 25,000,000 values", "check that it is the right file");
      if (text.find(std::string(kResultMarker) + "{\"schema\"") == std::string::npos) {
        // DLLogger names its file log.json.
        is_foreign = text.starts_with("DLLL ") || (is_named && text.find("\"schema\"") == std::string::npos);
        return add(path.string(), text);
      }
      for (int number = 1; const std::string& line : split_lines(path, text)) {
        if (is_overfull) return;
        // Launchers and log collectors put their own prefixes before it.
        if (const size_t at = line.find(kResultMarker); at != std::string::npos) {
          const std::string where = fmt::format("{}, line {}", path.string(), number);
          guarded(where, [&] { add(where, line.substr(at + kResultMarker.size())); });
        }
        ++number;
      }
    });
  }

  void import_with(const LogImporter& import_log) {
    std::vector<std::string> as_ours = std::exchange(found.problems, {});
    guarded(path.string(), [&] { found.results = import_log(path, read_text(path, kLargestFile)); });
    if (found.results.empty() && found.problems.empty()) found.problems = std::move(as_ours);
  }
};

// Knows a result again. Its cost does not count, since a report may have priced it anew.
class SeenResults {
 public:
  bool is_new(const Result& result, const std::vector<Result>& kept) {
    // Writing a result out takes long, so that is done only for those that agree in all of this.
    auto& [first, hashes] =
        alike_[fmt::format("{} {} {} {}", result.started, result.machine.host,
                           result.throughput ? result.throughput->value : 0, result.settings.label.value_or(""))];
    if (!first) {
      first = kept.size();
      return true;
    }
    if (hashes.empty()) hashes.insert(hash_of(kept[*first]));
    return hashes.insert(hash_of(result)).second;
  }

 private:
  static size_t hash_of(const Result& result) {
    Json json = result;
    json.erase("cost");
    return std::hash<std::string>()(to_text(json, -1));
  }

  std::map<std::string, std::pair<std::optional<size_t>, std::set<size_t>>> alike_;
};

std::vector<ResultFile> list_result_files(const std::vector<fs::path>& paths, bool with_logs) {
  std::vector<ResultFile> files;
  for (const fs::path& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) {
      throw InputError(fmt::format("cannot read {}: {}", path.string(), error.message()),
                       "give result files, folders of them, or the log of rank 0");
    }
    if (!fs::is_directory(status)) {
      files.push_back({.path = path, .is_named = true});
      continue;
    }
    std::set<fs::path> inside;
    for (const auto& entry : fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied)) {
      const fs::path ending = entry.path().extension();
      if ((ending == ".json" && !entry.path().string().ends_with(kTraceExtension)) ||
          (with_logs && (ending == ".txt" || ending == ".log") && entry.is_regular_file(error)))
        inside.insert(entry.path());
    }
    for (const fs::path& file : inside) files.push_back({.path = file});
  }
  return files;
}

}  // namespace

LoadedResults load_results(const std::vector<fs::path>& paths, const LogImporter& import_log) {
  std::vector<ResultFile> files = list_result_files(paths, import_log != nullptr);
  for_each_in_parallel(std::ssize(files), std::min(usable_threads(), 16), [&](int64_t i) { files[i].load(); });
  // A front end writes the replaced tool's log beside its result, and the two are one run.
  const bool has_front_end = std::ranges::any_of(files, [](const ResultFile& file) {
    return std::ranges::any_of(file.found.results,
                               [](const Result& result) { return result.software.contains("front_end"); });
  });
  LoadedResults loaded;
  loaded.results.reserve(files.size());
  SeenResults seen;
  for (ResultFile& file : files) {
    if (file.is_foreign && !file.is_overfull && import_log) file.import_with(import_log);
    if (file.is_foreign && !file.is_named && has_front_end)
      std::erase_if(file.found.results, [](const Result& result) { return result.software.contains("gradmark"); });
    for (Result& result : file.found.results) {
      if (seen.is_new(result, loaded.results)) loaded.results.push_back(std::move(result));
    }
    loaded.problems.insert(loaded.problems.end(), file.found.problems.begin(), file.found.problems.end());
    file = {};
  }
  return loaded;
}

}  // namespace gradmark
