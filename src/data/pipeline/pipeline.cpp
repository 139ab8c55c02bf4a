#include "data/pipeline/pipeline.h"

#include <algorithm>
#include <numeric>

#include "data/image/resize.h"

namespace gradmark {
namespace {

constexpr int64_t kEmpty = -1;
constexpr int kMostDamagedInARow = 1000;

int64_t values_per_image(const PipelineOptions& options) {
  return options.output == Output::kLabels ? 0
                                           : int64_t{options.recipe.channels} * options.image_size * options.image_size;
}

// Moves the samples to the front and fills the rest with copies of them. With `order`, that moves in place of the
// pixels.
void close_gaps(Batch& batch, std::vector<int>* order = nullptr) {
  const int64_t size = std::ssize(batch.labels);
  const int64_t each = std::ssize(batch.pixels) / size;
  const auto copy = [&](int64_t from, int64_t to) {
    if (from == to) return;
    batch.labels[to] = batch.labels[from];
    if (order != nullptr) {
      (*order)[to] = (*order)[from];
    } else {
      std::copy_n(batch.pixels.begin() + from * each, each, batch.pixels.begin() + to * each);
    }
  };
  batch.count = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (batch.labels[i] != kEmpty) copy(i, batch.count++);
  }
  for (int64_t i = batch.count; batch.count > 0 && i < size; ++i) copy(i % batch.count, i);
}

}  // namespace

double Pipeline::memory_needed(const PipelineOptions& options) {
  const double image = static_cast<double>(values_per_image(options)) * (options.output == Output::kFloats ? 5 : 1);
  return image * options.batch * batches_held(options) + 40e6 +
         2e6 * (options.decode_threads + options.stream.read_threads);
}

Pipeline::Pipeline(const DataSet& set, const PipelineOptions& options)
    : options_(options), stream_(set, options.stream), slots_(batches_held(options)) {
  for (Slot& slot : slots_) {
    slot.batch.labels.resize(options.batch);
    slot.batch.pixels.resize(options.batch * values_per_image(options));
    if (options.output == Output::kFloats) slot.batch.floats.resize(slot.batch.pixels.size());
    if (!options.make_decoder) continue;
    slot.decoder = options.make_decoder();
    slot.crops.resize(options.batch);
  }
  for (int64_t left = options.skipped_batches * options.batch; left > 0 && stream_.next();) --left;
  for (int i = 0; i < options.decode_threads; ++i) threads_.emplace_back([this] { decode(); });
}

Pipeline::~Pipeline() {
  stream_.stop();
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  has_room_.notify_all();
}

const Batch* Pipeline::next() {
  std::unique_lock lock(mutex_);
  while (true) {
    if (std::exchange(holding_, true)) {
      Slot& used = slot_of(current_++ * options_.batch);
      used.settled = 0;
      used.is_ready = false;
      has_room_.notify_all();
    }
    Slot& slot = slot_of(current_ * options_.batch);
    has_batch_.wait(lock, [&] { return failure_ || slot.is_ready; });
    if (failure_) std::rethrow_exception(failure_);
    if (places_given_ <= current_ * options_.batch) return nullptr;
    if (!slot.decoder) close_gaps(slot.batch);
    if (slot.batch.count > 0) return &slot.batch;
  }
}

Pipeline::DecoderTime Pipeline::decoder_time() {
  const std::scoped_lock lock(mutex_);
  return {busy_, starved_, devices_.device_busy + (devices_at_work_ > 0 ? now() : 0), devices_.on_device,
          devices_.on_host};
}

bool Pipeline::reserve_place() {
  std::unique_lock lock(mutex_);
  has_room_.wait(lock, [&] { return stopping_ || reserved_ < (current_ + std::ssize(slots_)) * options_.batch; });
  ++reserved_;
  return !stopping_;
}

void Pipeline::decode() {
  try {
    Augmenter augmenter(options_.image_size, options_.recipe);
    while (reserve_place()) {
      const double asked = now();
      std::unique_lock taking(stream_mutex_);
      const int64_t place = next_place_++;
      std::optional<Record> record = stream_.next();
      if (record) places_given_ = place + 1;
      taking.unlock();
      const double got = now();
      starved_ += got - asked;

      fill(place, std::move(record), augmenter);
      busy_ += now() - got;
      std::unique_lock lock(mutex_);
      Slot& slot = slot_of(place);
      if (++slot.settled < options_.batch) continue;
      if (slot.decoder) {
        if (devices_at_work_++ == 0) devices_.device_busy -= now();
        lock.unlock();
        finish_on_device(slot, augmenter);
        lock.lock();
        if (--devices_at_work_ == 0) devices_.device_busy += now();
      }
      slot.is_ready = true;
      has_batch_.notify_one();
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    has_batch_.notify_one();
  }
}

// An image that turns out to be damaged gives its place to the next record.
void Pipeline::fill(int64_t place, std::optional<Record> record, Augmenter& augmenter) {
  for (int failures = 0; record; ++failures) {
    try {
      return prepare(place, *record, augmenter);
    } catch (const CorruptRecord& damage) {
      stream_.report(record->place, damage);
    }
    if (failures == kMostDamagedInARow) {
      throw InvalidRun("1,000 images in a row cannot be decoded",
                       "`gradmark data check` shows what is wrong with them");
    }
    const std::scoped_lock taking(stream_mutex_);
    record = stream_.next();
  }
  slot_of(place).batch.labels[place % options_.batch] = kEmpty;
}

void Pipeline::prepare(int64_t place, Record& record, Augmenter& augmenter) {
  Batch& batch = slot_of(place).batch;
  const int64_t index = place % options_.batch;
  batch.labels[index] = record.label;
  if (options_.output == Output::kLabels) return;

  const int64_t each = values_per_image(options_);
  uint8_t* rgb = &batch.pixels[index * each];
  Random random{options_.stream.seed, static_cast<uint64_t>(options_.stream.rank),
                static_cast<uint64_t>(place + options_.skipped_batches * options_.batch)};
  if (slot_of(place).decoder) {
    Crop& crop = slot_of(place).crops[index] = augmenter.choose(record, options_.augment ? &random : nullptr);
    if (!augmenter.suits_a_gpu()) return augmenter.cut(crop.region, crop.flips, rgb);
    crop.record = std::move(record);
  } else if (options_.augment) {
    augmenter.for_training(record, random, rgb);
  } else {
    augmenter.for_inference(record, rgb);
  }
  if (options_.output == Output::kFloats) normalize_pixels(rgb, each / 3, &batch.floats[index * each]);
}

// What the device refuses takes the CPU's path, which knows how to report damage.
void Pipeline::finish_on_device(Slot& slot, Augmenter& augmenter) {
  Batch& batch = slot.batch;
  for (const int index : slot.decoder->decode(slot.crops)) {
    const Crop crop = std::exchange(slot.crops[index], {});
    try {
      augmenter.finish(crop, &batch.pixels[index * values_per_image(options_)]);
    } catch (const CorruptRecord& damage) {
      stream_.report(crop.record.place, damage);
      batch.labels[index] = kEmpty;
    }
  }
  std::vector<int> order(options_.batch);
  std::iota(order.begin(), order.end(), 0);
  close_gaps(batch, &order);
  if (batch.count > 0) batch.on_device = slot.decoder->assemble(slot.crops, batch.pixels, order);
  const int64_t on_device = std::ranges::count_if(slot.crops, &Crop::is_pending);
  std::ranges::fill(slot.crops, Crop());
  const std::scoped_lock lock(mutex_);
  devices_.on_device += on_device;
  devices_.on_host += batch.count - on_device;
}

}  // namespace gradmark
