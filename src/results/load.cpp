#include "results/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/io/lines.h"
#include "base/process/threads.h"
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
constexpr int kMostRanksInResult = 1'000'000;

Result checked_result(const Json& json, const LoadRules& rules) {
  if (const double schema = json.at("schema"); schema > kSchema) {
    throw Error(fmt::format("its schema is {}, and this gradmark reads up to {}", schema, kSchema),
                "use a newer gradmark");
  }
  Result result = json;
  const bool has_figure = result.throughput && result.throughput->value > 0;
  if (result.status == Status::kValid && !has_figure) throw Error("it is marked valid, but has no throughput above 0");
  if (result.status != Status::kValid) result.throughput.reset();
  if (result.settings.ranks.value_or(1) < 1) throw Error("its rank count is below 1");
  if (result.settings.ranks > kMostRanksInResult) throw Error("its rank count is above 1,000,000");
  if (!std::ranges::all_of(result.pairs, &PairMatrix::is_whole)) throw Error("its matrix lacks some of its pairs");
  if (rules.check) rules.check(result);
  return result;
}

// One file and what it holds.
struct ResultFile {
  fs::path path;
  const LoadRules* rules = nullptr;
  bool is_named = false;
  LoadedResults found;
  // Whether it might be another tool's log.
  bool is_foreign = false;
  // Then no more of it is read.
  bool is_overfull = false;
  // As a report writes its results, and a run never does.
  bool is_array = false;

  void guarded(const std::string& where, const std::function<void()>& work) {
    try {
      work();
    } catch (const Json::exception& error) {
      // It starts with the library's code for it, in brackets.
      const std::string_view cause = error.what();
      found.problems.push_back(
          {fmt::format("{}: it holds no whole gradmark result:{}", where, cause.substr(cause.find(']') + 1))});
    } catch (const Error& error) {
      found.problems.push_back(reason_from(error).prefixed(where + ": "));
    } catch (const std::bad_alloc&) {
      found.problems.push_back({where + ": there is not enough memory to read it"});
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
      guarded(fmt::format("{}, result {}", where, ++number),
              [&] { found.results.push_back(checked_result(json, *rules)); });
    });
    is_array = parsed.is_array();
    if (!is_array && (is_named || !parsed.contains(kTablesKey)))
      found.results.push_back(checked_result(parsed, *rules));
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

  // Returns a hash of the text.
  size_t import_with(const LogImporter& import_log) {
    std::vector<Diagnostic> as_ours = std::exchange(found.problems, {});
    size_t hash = 0;
    guarded(path.string(), [&] {
      const std::string text = read_text(path, kLargestFile);
      hash = std::hash<std::string>()(text);
      found.results = import_log(path, text);
    });
    if (found.results.empty() && found.problems.empty()) found.problems = std::move(as_ours);
    return hash;
  }
};

// Knows a result again, whatever has since been made of it: a report may have priced it, and a suite scored it.
class SeenResults {
 public:
  // `log` is a hash of the text that it was imported from, by which a copy under another name is known.
  bool is_new(const Result& result, const std::vector<Result>& kept, size_t log) {
    // Writing a result out takes long, so that is done only for those that agree in all of this.
    const Case& settings = result.settings;
    auto& [first, hashes] =
        alike_[fmt::format("{} {} {} {} {} {}", result.id.value_or(""), log, result.started,
                           result.id && settings.system.label ? "" : result.machine.host,
                           result.throughput ? result.throughput->value : 0, settings.system.label.value_or(""))];
    if (!first) {
      first = kept.size();
      return true;
    }
    if (hashes.empty()) hashes.insert(hash_of(kept[*first]));
    return hashes.insert(hash_of(result)).second;
  }

 private:
  // A copy that was edited into another case keeps its id, and is another result.
  static size_t hash_of(const Result& result) {
    if (result.id) return std::hash<std::string>()(to_text(result.settings, -1));
    Json json = result;
    json.erase("cost");
    json.erase("suite");
    // Two runs that crash may well leave the same text.
    if (result.throughput) json["software"].erase("log");
    return std::hash<std::string>()(to_text(json, -1));
  }

  std::map<std::string, std::pair<std::optional<size_t>, std::set<size_t>>> alike_;
};

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::is_regular_file(b, ignored) && fs::equivalent(a, b, ignored);
}

[[noreturn]] void refuse_output(const fs::path& output) {
  throw InputError(fmt::format("{} is one of the inputs, and would be overwritten", output.string()),
                   "give the output another name");
}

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

LoadedResults load_results(const std::vector<fs::path>& paths, const LogImporter& import_log, const LoadRules& rules) {
  std::vector<ResultFile> files = list_result_files(paths, import_log != nullptr);
  // The output comes last, where it shows whether it holds anything of its own.
  const auto outputs = std::ranges::stable_partition(
      files, [&](const ResultFile& file) { return !rules.output || !is_same_file(file.path, *rules.output); });
  const size_t first_output = files.size() - outputs.size();
  for (ResultFile& file : files) file.rules = &rules;
  for_each_in_parallel(std::ssize(files), std::min(usable_threads(), 16), [&](int64_t i) { files[i].load(); });
  // A front end writes the replaced tool's log beside its result, and the two are one run.
  const bool has_front_end = std::ranges::any_of(files, [](const ResultFile& file) {
    return std::ranges::any_of(file.found.results,
                               [](const Result& result) { return result.software.contains("front_end"); });
  });
  LoadedResults loaded;
  loaded.results.reserve(files.size());
  SeenResults seen;
  for (size_t i = 0; i < files.size(); ++i) {
    ResultFile file = std::move(files[i]);
    const size_t log = file.is_foreign && !file.is_overfull && import_log ? file.import_with(import_log) : 0;
    const bool is_source =
        file.is_named || !file.found.problems.empty() || (!file.is_array && !file.found.results.empty());
    if (file.is_foreign && !file.is_named && has_front_end)
      std::erase_if(file.found.results, [](const Result& result) { return result.software.contains("gradmark"); });
    const size_t before = loaded.results.size();
    for (Result& result : file.found.results) {
      if (seen.is_new(result, loaded.results, log)) loaded.results.push_back(std::move(result));
    }
    if (i >= first_output && (is_source || loaded.results.size() > before)) refuse_output(file.path);
    loaded.problems.insert(loaded.problems.end(), file.found.problems.begin(), file.found.problems.end());
  }
  return loaded;
}

void refuse_to_overwrite(const fs::path& input, const fs::path& output) {
  if (is_same_file(input, output)) refuse_output(output);
}

}  // namespace gradmark
