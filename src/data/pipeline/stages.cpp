#include "data/pipeline/stages.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>

#include "base/process/threads.h"
#include "data/formats/readers.h"
#include "data/image/resize.h"
#include "data/storage/store.h"

namespace gradmark {
namespace {

constexpr int64_t kBytesInMemory = 16'000'000;

struct Counts {
  std::atomic<int64_t> bytes = 0;
  std::atomic<int64_t> images = 0;
};

StageRate time_threads(int threads, const std::function<void(int64_t thread, Counts&)>& work) {
  Counts counts;
  const double start = now();
  for_each_in_parallel(threads, threads, [&](int64_t thread) { work(thread, counts); });
  StageRate rate{threads, now() - start, static_cast<double>(counts.bytes)};
  if (counts.images > 0) rate.images = static_cast<double>(counts.images);
  return rate;
}

// The start of a set, held in memory. The last file is usually cut short, and that ends it like any damage.
class Excerpt {
 public:
  explicit Excerpt(const DataSet& set) : set_(&set) {
    // A record may be larger than the usual amount.
    bool has_record = false;
    for (int64_t bytes = kBytesInMemory; !has_record && bytes < 2 * kLargestRecord; bytes *= 3) {
      load(bytes);
      for_each_record([&](const Record&) { has_record = true; });
    }
  }

  void for_each_record(const std::function<void(Record&)>& visit) const {
    for (int64_t file = 0; file < files_; ++file) {
      const auto reader =
          open_records(*set_, file, [&](const fs::path& path) { return open_memory(contents_.at(path)); });
      for (bool more = true; more;) {
        try {
          Record record;
          more = reader->next(record);
          if (more) visit(record);
        } catch (const CorruptRecord&) {
          continue;
        }
      }
    }
  }

 private:
  void load(int64_t most) {
    contents_.clear();
    files_ = 0;
    for (int64_t room = most; files_ < std::ssize(set_->files) && room > 0; ++files_) {
      open_records(*set_, files_, [&](const fs::path& path) {
        std::string& bytes = contents_[path];
        open_file(path, {.length = set_->format == DataFormat::kImages ? kLargestRecord : most})
            ->read(bytes, INT64_MAX);
        room -= std::max<int64_t>(std::ssize(bytes), 4096);
        return open_memory(bytes);
      });
    }
  }

  const DataSet* set_;
  int64_t files_ = 0;
  std::map<fs::path, std::string> contents_;
};

}  // namespace

StageRate time_reading(const DataSet& set, const StreamOptions& options, double seconds) {
  const auto threads = static_cast<int>(std::min<int64_t>(options.read_threads, std::ssize(set.files)));
  const double deadline = options.epochs ? INFINITY : now() + seconds;
  return time_threads(threads, [&](int64_t thread, Counts& counts) {
    for (int64_t epoch = 0; epoch < options.epochs.value_or(INT64_MAX) && now() < deadline; ++epoch) {
      for (int64_t file = thread; file < std::ssize(set.files) && now() < deadline; file += threads) {
        const auto stream =
            open_file(set.path_of(file), {.direct = options.direct_io, .evict = options.keep_cold && epoch > 0});
        while (now() < deadline && !stream->peek().empty()) stream->skip(stream->peek().size());
        counts.bytes += stream->position();
      }
    }
  });
}

StageRate time_parsing(const DataSet& set, const StreamOptions& options, double seconds) {
  const Excerpt excerpt(set);
  const double deadline = now() + seconds;
  return time_threads(static_cast<int>(std::min<int64_t>(options.read_threads, std::ssize(set.files))),
                      [&](int64_t, Counts& counts) {
                        do {
                          excerpt.for_each_record([&](const Record& record) {
                            counts.bytes += std::ssize(record.bytes);
                            ++counts.images;
                          });
                        } while (now() < deadline);
                      });
}

StageRate time_decoding(const DataSet& set, const PipelineOptions& options, double seconds) {
  std::vector<Record> records;
  Excerpt(set).for_each_record([&](Record& record) { records.push_back(std::move(record)); });
  const double deadline = now() + seconds;
  std::atomic<uint64_t> next = 0;
  return time_threads(options.decode_threads, [&](int64_t, Counts& counts) {
    Augmenter augmenter(options.image_size, options.recipe);
    std::vector<uint8_t> rgb(size_t{3} * options.image_size * options.image_size);
    std::vector<float> floats(rgb.size());
    while (!records.empty() && now() < deadline) {
      const uint64_t index = next++;
      const Record& record = records[index % records.size()];
      try {
        if (options.augment) {
          augmenter.for_training(record, {options.stream.seed, index}, rgb.data());
        } else {
          augmenter.for_inference(record, rgb.data());
        }
      } catch (const CorruptRecord&) {
        continue;
      }
      normalize_pixels(rgb.data(), std::ssize(rgb) / 3, floats.data());
      counts.bytes += std::ssize(record.bytes);
      ++counts.images;
    }
  });
}

}  // namespace gradmark
