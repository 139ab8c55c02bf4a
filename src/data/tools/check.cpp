#include "data/tools/check.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <tuple>

#include "base/process/threads.h"
#include "data/formats/readers.h"
#include "data/image/image.h"
#include "data/storage/store.h"

namespace gradmark {
namespace {

int64_t three_digits(int64_t value) {
  int64_t unit = 1;
  while (value / unit >= 1000) unit *= 10;
  return (value + unit / 2) / unit * unit;
}

void check_file(const DataSet& set, int64_t file, SplitCheck& check, std::mutex& mutex) {
  Record record;
  const auto damaged = [&](const Error& error) {
    const std::scoped_lock lock(mutex);
    check.damaged.push_back({set.path_of(file).string(), record.place.offset, error.what()});
  };
  try {
    const auto reader = open_records(set, file, [](const fs::path& path) { return open_file(path); });
    Decoder decoder;
    while (true) {
      try {
        if (!reader->next(record)) return;
        const Size size = decoder.open(record);
        decoder.decode({0, 0, size.width, size.height});
        const std::scoped_lock lock(mutex);
        ++check.images;
        check.bytes += std::ssize(record.bytes);
        if (set.labelled) ++check.labels.counts[record.label];
        ++check.image_bytes.counts[three_digits(std::ssize(record.bytes))];
        ++check.widths.counts[size.width];
        ++check.heights.counts[size.height];
      } catch (const CorruptRecord& damage) {
        damaged(damage);
      }
    }
  } catch (const InputError& unreadable) {
    // A store that fails says nothing of the data.
    if (is_object_url(set.path_of(file))) throw;
    damaged(unreadable);
  }
}

}  // namespace

std::optional<int64_t> Histogram::at(double share) const {
  double total = 0;
  for (const auto& [value, count] : counts) total += static_cast<double>(count);
  auto rank = static_cast<int64_t>(std::ceil(share * total));
  for (const auto& [value, count] : counts) {
    rank -= count;
    if (rank <= 0) return value;
  }
  return std::nullopt;
}

SplitCheck check_data_set(const DataSet& set, int threads, const ProgressCallback& progress) {
  SplitCheck check{.split = set.split, .format = set.format, .files = std::ssize(set.files), .left_out = set.left_out};
  std::mutex mutex;
  double done = 0;
  for_each_in_parallel(check.files, threads, [&](int64_t file) {
    check_file(set, file, check, mutex);
    const std::scoped_lock lock(mutex);
    progress(++done / static_cast<double>(check.files));
  });
  std::ranges::sort(check.damaged, {},
                    [](const DamagedRecord& record) { return std::tie(record.file, record.offset); });
  return check;
}

}  // namespace gradmark
