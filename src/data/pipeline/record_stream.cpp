#include "data/pipeline/record_stream.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text/units.h"
#include "data/formats/readers.h"
#include "data/storage/storage_wait.h"
#include "data/storage/store.h"

namespace gradmark {
namespace {

// Read ahead, over all readers. It is kept small because what is read before the clock starts flatters slow storage.
constexpr int64_t kReadAheadBytes = 8'000'000;
constexpr size_t kReadAheadRecords = 1024;

// The shuffle's pool starts small and grows slowly, so that filling it never makes storage look slower than it is.
constexpr int64_t kFirstPool = 16;
constexpr int64_t kLargestPool = 256;
constexpr int64_t kGivenPerGrowth = 32;
constexpr int64_t kLargestPoolBytes = 64'000'000;

}  // namespace

RecordStream::RecordStream(const DataSet& set, const StreamOptions& options)
    : set_(&set), options_(options), random_{options.seed, static_cast<uint64_t>(options.rank)} {
  deal_files();
  for (ReaderLane& lane : lanes_) threads_.emplace_back([this, &lane, key = random_.next()] { read(lane, key); });
}

RecordStream::~RecordStream() { stop(); }

// Each file keeps its reader for good, so no reader can warm the cache for another that is an epoch ahead.
void RecordStream::deal_files() {
  std::vector<int64_t> order(set_->files.size());
  std::iota(order.begin(), order.end(), 0);
  if (options_.shuffle) Random{options_.seed}.shuffle(order);
  const int64_t count = std::ssize(order);
  const int64_t whole = set_->format == DataFormat::kImages ? count : count - count % options_.ranks;
  const int64_t used = options_.drops_odd_files && whole > 0 ? whole : count;
  for (int64_t i = 0, dealt = 0; i < used; ++i) {
    if (i >= whole) divided_.insert(order[i]);
    if (i < whole && i % options_.ranks != options_.rank) continue;
    if (dealt < options_.read_threads) lanes_.emplace_back();
    lanes_[dealt++ % options_.read_threads].files.push_back(order[i]);
  }
}

void RecordStream::read(ReaderLane& lane, uint64_t key) {
  try {
    for (int64_t epoch = 0; epoch < options_.epochs.value_or(INT64_MAX); ++epoch) {
      if (options_.shuffle) Random{key, static_cast<uint64_t>(epoch)}.shuffle(lane.files);
      for (const int64_t file : lane.files) {
        if (!read_file(lane, file, options_.keep_cold && epoch > 0)) return;
      }
      if (!push(lane, std::nullopt)) return;
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    has_record_.notify_all();
  }
}

bool RecordStream::read_file(ReaderLane& lane, int64_t file, bool evict) {
  double resumed = now();
  const bool divided = divided_.contains(file);
  const StreamOpener open = [&](const fs::path& one) {
    return open_file(one, {options_.direct_io, evict, &meter_, divided ? 1.0 / options_.ranks : 1});
  };
  const fs::path path = set_->path_of(file);
  const auto reader = with_stall_watch(path, [&] { return open_records(*set_, file, open); });
  for (int64_t index = 0;; ++index) {
    const bool ours = !divided || (file + index) % options_.ranks == options_.rank;
    Record record{.place = {file, index}};
    try {
      if (!with_stall_watch(path, [&] { return reader->next(record); })) break;
      settle_label(record);
    } catch (const CorruptRecord& damage) {
      if (ours) report(record.place, damage);
      continue;
    }
    if (!ours) continue;
    reader_seconds_ += now() - resumed;
    if (!push(lane, std::move(record))) return false;
    resumed = now();
  }
  reader_seconds_ += now() - resumed;
  return true;
}

void RecordStream::settle_label(Record& record) const {
  if (!set_->labelled) {
    Random random{static_cast<uint64_t>(record.place.file)};
    random.skip(record.place.record);
    record.label = random.below(options_.classes);
    return;
  }
  const int first = set_->label_offset;
  const int last = first + options_.classes - 1;
  if (record.label < first || record.label > last) {
    const bool just_outside = record.label == first - 1 || record.label == last + 1;
    const int other = record.label < first ? first - 1 : first + 1;
    throw CorruptRecord(
        fmt::format("label {} is not one of the model's classes, {} to {}", record.label, first, last),
        just_outside && other >= 0 ? fmt::format("if the labels start from {0}, give --label-offset {0}", other) : "");
  }
  record.label -= first;
}

bool RecordStream::push(ReaderLane& lane, std::optional<Record> record) {
  std::unique_lock lock(mutex_);
  lane.has_room.wait(lock, [&] {
    return stopping_ || (lane.bytes < kReadAheadBytes / readers() && lane.ready.size() < kReadAheadRecords);
  });
  if (record) lane.bytes += std::ssize(record->bytes);
  lane.ready.push_back(std::move(record));
  if (lane.ready.size() == 1) has_record_.notify_all();
  return !stopping_;
}

bool RecordStream::begin_epoch() {
  if (epochs_begun_ == 1) records_per_epoch_ = taken_;
  // Files that were emptied or cut at a record's end show no damage, and a smaller set is another test.
  if (records_per_epoch_ && taken_ < epochs_begun_ * *records_per_epoch_) {
    throw InvalidRun(fmt::format("the data shrank during the run: epoch {} had fewer than the first's {}",
                                 epochs_begun_, format_count(*records_per_epoch_, "record")),
                     "run again once nothing else writes to it");
  }
  if (epochs_begun_ == options_.epochs) return false;
  if (epochs_begun_ > 0 && taken_ == 0) {
    throw InvalidRun(options_.ranks > 1 ? fmt::format("the data has no usable record for rank {}", options_.rank)
                                        : "the data has no usable record",
                     "`gradmark data check` shows what it holds");
  }
  ++epochs_begun_;
  for (ReaderLane& lane : lanes_) turns_.push_back(&lane);
  return true;
}

// One record from each reader in turn. An epoch is over when every reader has said so.
std::optional<Record> RecordStream::next_in_order() {
  std::unique_lock lock(mutex_);
  while (true) {
    if (turns_.empty()) {
      if (!begin_epoch()) return std::nullopt;
      continue;
    }
    ReaderLane& lane = *turns_.front();
    has_record_.wait(lock, [&] { return stopping_ || failure_ || !lane.ready.empty(); });
    if (failure_) std::rethrow_exception(failure_);
    if (stopping_) return std::nullopt;
    std::optional<Record> record = std::move(lane.ready.front());
    lane.ready.pop_front();
    if (record) lane.bytes -= std::ssize(record->bytes);
    // Waking a reader for every record would cost more than its reading does.
    if (4 * lane.bytes < 3 * (kReadAheadBytes / readers()) && 4 * lane.ready.size() < 3 * kReadAheadRecords)
      lane.has_room.notify_one();
    turns_.pop_front();
    if (!record) continue;
    turns_.push_back(&lane);
    ++taken_;
    return record;
  }
}

std::optional<Record> RecordStream::next() {
  // Single images are fully shuffled by the order of their files.
  if (!options_.shuffle || set_->format == DataFormat::kImages) return next_in_order();
  const int64_t wanted = std::min(kLargestPool, kFirstPool + given_++ / kGivenPerGrowth);
  while (std::ssize(pool_) < wanted && pool_bytes_ < kLargestPoolBytes) {
    std::optional<Record> record = next_in_order();
    if (!record) break;
    pool_bytes_ += std::ssize(record->bytes);
    pool_.push_back(std::move(*record));
  }
  if (pool_.empty()) return std::nullopt;
  std::swap(pool_[random_.below(pool_.size())], pool_.back());
  Record record = std::move(pool_.back());
  pool_.pop_back();
  pool_bytes_ -= std::ssize(record.bytes);
  return record;
}

void RecordStream::stop() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  has_record_.notify_all();
  for (ReaderLane& lane : lanes_) lane.has_room.notify_all();
}

void RecordStream::report(const Place& place, const CorruptRecord& damage) {
  if (!options_.skip_damaged) {
    const fs::path where = set_->folder.empty() ? set_->path_of(place.file) : set_->folder;
    throw Error(
        fmt::format("{}: {}", set_->describe(place), damage.what()),
        !damage.remedy().empty()
            ? damage.remedy()
            : fmt::format("`gradmark data check {}` lists every damaged record; --skip-damaged runs without them",
                          shell_quoted(where.string())));
  }
  const std::scoped_lock lock(mutex_);
  skipped_.emplace(place.file, place.offset);
}

int64_t RecordStream::skipped() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(skipped_);
}

std::optional<int64_t> RecordStream::records_per_epoch() const {
  const std::scoped_lock lock(mutex_);
  return records_per_epoch_;
}

}  // namespace gradmark
