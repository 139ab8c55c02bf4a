#include "results/store.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <random>
#include <set>

#include "base/error.h"
#include "base/io/atomic_file.h"
#include "results/json.h"

namespace gradmark {
namespace {

fs::path create_new_folder(std::error_code& error) {
  const std::string stamp =
      fmt::format("{:%F-%H%M%S}", std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
  fs::path folder = fs::path("gradmark-results") / stamp;
  for (int attempt = 2; !fs::create_directories(folder, error) && !error; ++attempt) {
    folder.replace_filename(fmt::format("{}-{}", stamp, attempt));
  }
  return folder;
}

}  // namespace

ResultStore::ResultStore(const std::optional<fs::path>& folder) {
  std::error_code error;
  if (folder) fs::create_directories(*folder, error);
  folder_ = folder ? *folder : create_new_folder(error);
  try {
    if (error) throw Error(fmt::format("cannot create {}: {}", folder_.string(), error.message()));
    AtomicFile(folder_ / "result.json").write("a test that there is room");
  } catch (const Error& failure) {
    // No other folder would lift that limit.
    const bool is_limited = failure.remedy() == kRaiseFileLimit;
    throw InputError(failure.what(), is_limited ? kRaiseFileLimit : "choose a folder for the results with --out DIR");
  }
}

fs::path ResultStore::save(const Result& result) {
  const Case& settings = result.settings;
  const fs::path model = settings.model.value_or("bench");
  // A folder's dots, as in Qwen2.5-7B, start no extension.
  const fs::path name = lower_case(model.extension().string()) == ".onnx" ? model.stem() : model.filename();
  fs::path file = folder_ / fmt::format("{:03}-{}-{}-{:08x}.json", ++saved_, settings.mode, name.string().substr(0, 64),
                                        std::random_device()());
  write_atomically(file, to_text(result) + "\n");
  return file;
}

std::vector<fs::path> ResultStore::files() const {
  std::set<fs::path> found;
  for (const auto& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename().string();
    const size_t digits = name.find_first_not_of("0123456789");
    if (name.ends_with(".json") && !name.ends_with(kTraceExtension) && digits >= 3 && name[digits] == '-')
      found.insert(entry.path());
  }
  return {found.begin(), found.end()};
}

std::string log_line(const Result& result) { return std::string(kResultMarker) + to_text(result, -1); }

}  // namespace gradmark
