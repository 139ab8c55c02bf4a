#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "base/math/random.h"
#include "data/formats/data_set.h"
#include "data/storage/read_meter.h"

namespace gradmark {

struct StreamOptions {
  // Without it the stream goes round for ever.
  std::optional<int64_t> epochs;
  bool shuffle = true;
  uint64_t seed = 0;
  // The order of records depends on this number, and not on how fast each reader is.
  int read_threads = 4;
  bool direct_io = false;
  // Drop each file from the page cache before it is read again.
  bool keep_cold = false;
  bool skip_damaged = false;
  // Labels must be below this.
  int classes = 1000;
  // Each record of an epoch goes to exactly one of the ranks.
  int rank = 0;
  int ranks = 1;
  // Files that do not go round evenly are left out, if each rank has another. Otherwise every rank reads them.
  bool drops_odd_files = false;
};

// Reads a set's files on several threads, and gives their records in an order that depends only on the options.
class RecordStream {
 public:
  // The set must outlive it.
  RecordStream(const DataSet& set, const StreamOptions& options);
  RecordStream(const RecordStream&) = delete;
  RecordStream& operator=(const RecordStream&) = delete;
  ~RecordStream();

  // Nothing at the end or after stop(). Rethrows what a reader met. One thread may call it at a time.
  std::optional<Record> next();
  void stop();

  // Throws an Error that names the place, or with skip_damaged counts it. Any thread may call it.
  void report(const Place& place, const CorruptRecord& damage);
  // How many different records were skipped.
  int64_t skipped() const;
  // Known once every reader has been through its files.
  std::optional<int64_t> records_per_epoch() const;

  ReadMeter& meter() { return meter_; }
  int readers() const { return static_cast<int>(lanes_.size()); }
  // The time that readers have spent at work, in read calls or not, over all of them.
  double reader_seconds() const { return reader_seconds_; }

 private:
  // One reader's files and the records that it has ready. An empty entry marks the end of an epoch.
  struct ReaderLane {
    std::vector<int64_t> files;
    std::deque<std::optional<Record>> ready;
    int64_t bytes = 0;
    std::condition_variable has_room;
  };

  void deal_files();
  void read(ReaderLane& lane, uint64_t key);
  bool read_file(ReaderLane& lane, int64_t file, bool evict);
  void settle_label(Record& record) const;
  bool push(ReaderLane& lane, std::optional<Record> record);
  // False after the last.
  bool begin_epoch();
  std::optional<Record> next_in_order();

  const DataSet* set_;
  StreamOptions options_;
  ReadMeter meter_;
  std::atomic<double> reader_seconds_ = 0;
  // Files that every rank reads, each keeping its share of the records.
  std::set<int64_t> divided_;

  mutable std::mutex mutex_;
  std::condition_variable has_record_;
  std::deque<ReaderLane> lanes_;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::set<std::pair<int64_t, int64_t>> skipped_;
  std::optional<int64_t> records_per_epoch_;

  // These belong to the caller of next().
  std::deque<ReaderLane*> turns_;
  int64_t epochs_begun_ = 0;
  int64_t taken_ = 0;
  int64_t given_ = 0;
  std::vector<Record> pool_;
  int64_t pool_bytes_ = 0;
  Random random_;

  std::vector<std::jthread> threads_;
};

}  // namespace gradmark
