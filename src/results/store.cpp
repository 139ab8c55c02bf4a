#include "results/store.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <random>
#include <set>

#include "base/error.h"
#include "base/lines.h"
#include "results/json.h"

namespace gradmark {
namespace {

constexpr std::string_view kMarker = "gradmark-result: ";
constexpr int64_t kLargestFile = 256'000'000;

fs::path create_new_folder(std::error_code& error) {
  const std::string stamp =
      fmt::format("{:%F-%H%M%S}", std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
  fs::path folder = fs::path("gradmark-results") / stamp;
  for (int attempt = 2; !fs::create_directories(folder, error) && !error; ++attempt) {
    folder.replace_filename(fmt::format("{}-{}", stamp, attempt));
  }
  return folder;
}

class Loader {
 public:
  void load_file(const fs::path& file) {
    guarded(file.string(), [&] {
      const std::string text = read_text(file, kLargestFile);
      const bool is_log = text.find(std::string(kMarker) + "{\"schema\"") != std::string::npos;
      if (!is_log) return add(text);
      for (int number = 1; const std::string& line : split(text, '\n')) {
        // Launchers and log collectors put their own prefixes before it.
        if (const size_t at = line.find(kMarker); at != std::string::npos) {
          guarded(fmt::format("{}, line {}", file.string(), number), [&] { add(line.substr(at + kMarker.size())); });
        }
        ++number;
      }
    });
  }

  LoadedResults loaded;

 private:
  void guarded(const std::string& where, const std::function<void()>& work) {
    try {
      work();
    } catch (const Json::exception&) {
      loaded.problems.push_back(where + ": it holds no whole gradmark result");
    } catch (const Error& error) {
      loaded.problems.push_back(fmt::format("{}: {}", where, reason_from(error)));
    }
  }

  void add(const std::string& text) {
    Json parsed = Json::parse(text, [](int depth, Json::parse_event_t, const Json&) {
      if (depth > 32) throw Error("it is nested more than 32 deep, which no result is");
      return true;
    });
    if (!parsed.is_array()) parsed = Json::array({std::move(parsed)});
    for (const Json& json : parsed) {
      if (const int schema = json.at("schema"); schema > kSchema) {
        throw Error(fmt::format("its schema is {}, and this gradmark reads up to {}", schema, kSchema),
                    "use a newer gradmark");
      }
      Result result = json;
      if (seen_.insert(std::hash<std::string>()(to_text(result, -1))).second)
        loaded.results.push_back(std::move(result));
    }
  }

  std::set<size_t> seen_;
};

}  // namespace

ResultStore::ResultStore(const std::optional<fs::path>& folder) {
  std::error_code error;
  if (folder) fs::create_directories(*folder, error);
  folder_ = folder ? *folder : create_new_folder(error);
  try {
    if (error) throw Error(fmt::format("cannot create {}: {}", folder_.string(), error.message()));
    AtomicFile(folder_ / "result.json").write("a test that there is room");
  } catch (const Error& failure) {
    throw InputError(failure.what(), "choose a folder for the results with --out DIR");
  }
}

fs::path ResultStore::save(const Result& result) {
  const Case& settings = result.settings;
  fs::path file = folder_ / fmt::format("{:03}-{}-{}-{:08x}.json", ++saved_, settings.mode,
                                        fs::path(settings.model.value_or("bench")).stem().string().substr(0, 64),
                                        std::random_device()());
  write_atomically(file, to_text(result) + "\n");
  return file;
}

std::string log_line(const Result& result) { return std::string(kMarker) + to_text(result, -1); }

LoadedResults load_results(const std::vector<fs::path>& paths) {
  Loader loader;
  for (const fs::path& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) {
      throw InputError(fmt::format("cannot read {}: {}", path.string(), error.message()),
                       "give result files, folders of them, or the log of rank 0");
    }
    if (!fs::is_directory(status)) {
      loader.load_file(path);
      continue;
    }
    std::set<fs::path> files;
    for (const auto& entry : fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied)) {
      if (entry.path().extension() == ".json" && !entry.path().string().ends_with(kTraceExtension))
        files.insert(entry.path());
    }
    for (const fs::path& file : files) loader.load_file(file);
  }
  return std::move(loader.loaded);
}

}  // namespace gradmark
