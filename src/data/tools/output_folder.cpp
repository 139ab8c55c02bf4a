#include "data/tools/output_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>
#include <set>

#include "base/io/atomic_file.h"
#include "base/process/interrupt.h"
#include "base/process/threads.h"
#include "base/text/units.h"
#include "data/formats/data_set.h"
#include "data/formats/tar.h"
#include "data/storage/store.h"

namespace gradmark {
namespace {

constexpr const char* kRecipeFile = ".gradmark-recipe";
constexpr double kBytesBeingMade = 512e6;

// Held until it is closed or the process dies, so that two runs on one folder take turns.
Descriptor lock_folder(const fs::path& folder) {
  if (is_object_url(folder)) {
    // Objects have no locks. Two runs with one recipe write the same bytes.
    store_of(folder).make_folders(folder);
    return Descriptor();
  }
  if (const size_t colon = folder.native().find("://"); colon != std::string::npos) {
    throw InputError(fmt::format("gradmark does not write to {}:// paths", folder.native().substr(0, colon)),
                     "mount that storage; or if it speaks S3, write s3://BUCKET/PREFIX and set AWS_ENDPOINT_URL");
  }
  std::error_code error;
  fs::create_directories(folder, error);
  Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock) {
    throw InputError(fmt::format("cannot create {}: {}", folder.string(), error ? error.message() : errno_text(errno)),
                     "choose a folder that your user may write to");
  }
  // Some network file systems have no locks; whole files under final names are still certain there.
  ::flock(lock.get(), LOCK_EX);
  return lock;
}

bool holds_data(const fs::path& folder) {
  try {
    return !find_data_sets(folder.string()).empty();
  } catch (const InputError&) {
    return false;
  }
}

void check_space(const fs::path& folder, double needed) {
  const std::optional<int64_t> free = store_of(folder).free_space(folder);
  if (const auto available = static_cast<double>(free.value_or(0)); free && 1.02 * needed > available) {
    throw InputError(fmt::format("{} has {} free, and the data needs about {}", folder.string(),
                                 format_bytes(available), format_bytes(needed)),
                     "free some space, choose another folder, or ask for less");
  }
}

bool has_large_files(const OutputPlan& plan) {
  return plan.packing != Packing::kFolders || plan.bytes_per_item > static_cast<double>(kReadSize);
}

void remove_leftovers(const fs::path& folder) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (AtomicFile::is_leftover(entry.path())) fs::remove(entry.path());
  }
}

// The planned files that are not there. In an object store, a listing takes one request for a thousand.
std::vector<const PlannedFile*> missing_files(const fs::path& folder, const OutputPlan& plan) {
  std::map<fs::path, Listing> listings;
  if (is_object_url(folder)) {
    std::vector<std::pair<const fs::path, Listing>*> folders;
    for (const PlannedFile& file : plan.files) {
      if (const auto [place, is_new] = listings.try_emplace((folder / file.name).parent_path()); is_new)
        folders.push_back(&*place);
    }
    for_each_in_parallel(std::ssize(folders), kLookUpsAtOnce,
                         [&](int64_t index) { folders[index]->second = list_folder(folders[index]->first); });
  }
  std::vector<const PlannedFile*> missing;
  for (const PlannedFile& file : plan.files) {
    const fs::path path = folder / file.name;
    const bool is_there =
        listings.empty() ? fs::exists(fs::symlink_status(path))
                         : std::ranges::binary_search(listings[path.parent_path()].files, path.filename().string());
    if (!is_there) missing.push_back(&file);
  }
  return missing;
}

void prepare_local_folders(const fs::path& folder, const std::set<fs::path>& inner_folders, bool resuming) {
  if (::access(folder.c_str(), W_OK) != 0) {
    throw InputError(fmt::format("cannot write to {}: {}", folder.string(), errno_text(errno)),
                     "choose a folder that your user may write to");
  }
  for (const fs::path& inner : inner_folders) {
    if (resuming && fs::exists(inner)) remove_leftovers(inner);
  }
}

// Makes the folder ours, and returns the files that it lacks.
std::vector<const PlannedFile*> claim(const fs::path& folder, const OutputPlan& plan) {
  const Store& store = store_of(folder);
  const bool resuming = store.size(folder / kRecipeFile).has_value();
  if (const std::string recipe = resuming ? read_stored(folder / kRecipeFile, 4096) : "";
      resuming && recipe != plan.recipe + "\n") {
    throw InputError(
        fmt::format("{} holds a data set that was made with other settings: {}", folder.string(), trim(recipe)),
        "repeat those settings to finish it, or choose another folder");
  }
  std::vector<const PlannedFile*> missing = missing_files(folder, plan);
  if (!resuming && (missing.size() < plan.files.size() || holds_data(folder))) {
    throw InputError(fmt::format("{} already holds data that gradmark did not write", folder.string()),
                     "choose a new folder");
  }
  if (missing.empty()) return missing;
  std::set<fs::path> folders;
  if (!is_object_url(folder)) {
    for (const PlannedFile* file : missing) folders.insert((folder / file->name).parent_path());
    prepare_local_folders(folder, folders, resuming);
  } else if (resuming && has_large_files(plan)) {
    for_each_in_parallel(std::ssize(missing), kLookUpsAtOnce,
                         [&](int64_t index) { store.remove_unfinished(folder / missing[index]->name); });
  }
  double items = 0;
  for (const PlannedFile* file : missing) items += static_cast<double>(file->count);
  check_space(folder, items * plan.bytes_per_item);
  if (!resuming) write_stored(folder / kRecipeFile, plan.recipe + "\n");
  for (const fs::path& inner : folders) fs::create_directories(inner);
  return missing;
}

}  // namespace

std::vector<PlannedFile> plan_shards(Packing packing, const std::string& split, int64_t first, int64_t items,
                                     int64_t shards) {
  std::vector<PlannedFile> files;
  for (int64_t shard = 0; shard < shards; ++shard) {
    const int64_t count = items / shards + (shard < items % shards ? 1 : 0);
    files.push_back({packing == Packing::kWebDataset ? fmt::format("{}-{:06}.tar", split, shard)
                                                     : fmt::format("{}-{:05}-of-{:05}", split, shard, shards),
                     first, count});
    first += count;
  }
  return files;
}

void check_space_for_new_set(const fs::path& folder, double bytes) {
  if (!is_object_url(folder) && !store_of(folder).size(folder / kRecipeFile)) check_space(folder, bytes);
}

WriteSummary write_data_set(const fs::path& folder, const OutputPlan& plan, int threads,
                            const ProgressCallback& progress) {
  const Descriptor lock = lock_folder(folder);
  const std::vector<const PlannedFile*> missing = claim(folder, plan);
  WriteSummary summary{.files = std::ssize(plan.files), .files_kept = std::ssize(plan.files) - std::ssize(missing)};
  for (const PlannedFile& file : plan.files) summary.images += file.count;
  if (missing.empty()) return summary;

  // Otherwise malloc hands each image's buffers back to the kernel, and faulting them in again takes a third of the
  // time.
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 64 << 20);
  int64_t total = 0;
  int64_t done = 0;
  for (const PlannedFile* file : missing) total += file->count;
  std::mutex counting;
  // Twice as many files as cores, so that waiting for the disk idles none, and more where each is a request. With few
  // files, threads share each one. Large items are made a few at a time, since each is in memory several times over.
  const auto items_in = [&](double bytes) {
    return std::max<int64_t>(1, std::llround(bytes / (plan.bytes_per_item + 1)));
  };
  const int64_t writers =
      std::max<int64_t>(2L * threads, is_object_url(folder) && !has_large_files(plan) ? kLookUpsAtOnce : 0);
  const auto at_once = static_cast<int>(std::min({writers, std::ssize(missing), items_in(kBytesBeingMade)}));
  const int each = (threads + at_once - 1) / at_once;
  const int64_t together = std::min(16L * each, items_in(kBytesBeingMade / at_once));
  // An upload that is not aborted takes up space, unseen.
  if (is_object_url(folder)) catch_interrupts();
  for_each_in_parallel(std::ssize(missing), at_once, [&](int64_t index) {
    const PlannedFile& planned = *missing[index];
    // Flushing each of a million small files would take hours; they are flushed together below.
    const auto file =
        create_file(folder / planned.name,
                    {.expected_bytes = std::llround(plan.bytes_per_item * static_cast<double>(planned.count)),
                     .flushes = has_large_files(plan)});
    for (int64_t start = 0; start < planned.count; start += together) {
      throw_if_interrupted();
      std::vector<std::string> items(std::min(together, planned.count - start));
      for_each_in_parallel(std::ssize(items), each,
                           [&](int64_t i) { items[i] = plan.make(planned.first + start + i); });
      if (plan.packing == Packing::kWebDataset && start + together >= planned.count) items.back() += tar_end();
      for (const std::string& item : items) file->write(item);
      const std::scoped_lock counted(counting);
      for (const std::string& item : items) summary.bytes_written += std::ssize(item);
      done += std::ssize(items);
      progress(static_cast<double>(done) / static_cast<double>(total));
    }
    file->commit();
  });
  if (lock) ::syncfs(lock.get());
  return summary;
}

}  // namespace gradmark
