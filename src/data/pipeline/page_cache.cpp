#include "data/pipeline/page_cache.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/io/pseudo_files.h"
#include "base/process/threads.h"
#include "data/formats/readers.h"
#include "data/storage/byte_stream.h"
#include "data/storage/storage_wait.h"
#include "data/storage/store.h"

namespace gradmark {
namespace {

// Opening a file on network storage is a round trip, so several are opened at once.
constexpr int kEvictThreads = 8;

std::vector<fs::path> paths_behind(const DataSet& set, int64_t file) {
  if (set.format == DataFormat::kIdx) return {set.path_of(file), idx_labels_of(set.path_of(file))};
  return {set.path_of(file)};
}

}  // namespace

void evict(const DataSet& set) {
  if (is_object_url(set.path_of(0))) return;
  // Pages that have not been written out yet cannot be dropped. For many small files, one flush of all is quicker.
  const bool many = set.format == DataFormat::kImages;
  if (many) store_of(set.path_of(0)).flush_all(set.path_of(0));
  for_each_in_parallel(std::ssize(set.files), kEvictThreads, [&](int64_t index) {
    for (const fs::path& path : paths_behind(set, index)) store_of(path).evict(path, /*flushes=*/!many);
  });
}

void preload(const DataSet& set, int threads) {
  for_each_in_parallel(std::ssize(set.files), threads, [&](int64_t index) {
    for (const fs::path& path : paths_behind(set, index)) {
      const auto stream = with_stall_watch(path, [&] { return open_file(path); });
      while (!with_stall_watch(path, [&] { return stream->peek(); }).empty()) stream->skip(stream->peek().size());
    }
  });
}

std::optional<double> cached_share(const DataSet& set) {
  if (is_object_url(set.path_of(0))) return std::nullopt;
  const int64_t page = ::sysconf(_SC_PAGESIZE);
  double pages = 0;
  double cached = 0;
  for (const int64_t index : set.sample_of_files(256)) {
    const fs::path path = set.path_of(index);
    const StorageWait wait(path);
    const Descriptor file = open_for_reading(path);
    struct stat status{};
    if (::fstat(file.get(), &status) != 0) return std::nullopt;
    if (status.st_uid != ::geteuid() && ::access(path.c_str(), W_OK) != 0) return std::nullopt;
    if (status.st_size == 0) continue;
    void* mapping = ::mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, file.get(), 0);
    if (mapping == MAP_FAILED) return std::nullopt;
    std::vector<unsigned char> resident((status.st_size + page - 1) / page);
    const bool known = ::mincore(mapping, status.st_size, resident.data()) == 0;
    ::munmap(mapping, status.st_size);
    if (!known) return std::nullopt;
    pages += static_cast<double>(resident.size());
    cached +=
        static_cast<double>(std::ranges::count_if(resident, [](unsigned char flags) { return (flags & 1) != 0; }));
  }
  return pages > 0 ? std::optional(cached / pages) : std::nullopt;
}

std::optional<int64_t> bytes_fetched(const Mount& mount) {
  if (mount.is_nfs()) return nfs_bytes_read(read_pseudo_file("/proc/self/mountstats").value_or(""), mount.point);
  if (!mount.is_on_block_device()) return std::nullopt;
  return number_of(read_pseudo_file("/proc/self/io").value_or(""), "read_bytes");
}

}  // namespace gradmark
