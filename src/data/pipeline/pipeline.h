#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "data/batch.h"
#include "data/pipeline/batch_decoder.h"
#include "data/pipeline/record_stream.h"

namespace gradmark {

// How far each record is taken.
enum class Output : uint8_t {
  // Labels only: nothing is decoded.
  kLabels,
  // RGB bytes, which engines normalise on their device.
  kBytes,
  // Also normalised floats, for timing the pipeline with no engine behind it.
  kFloats
};

struct PipelineOptions {
  StreamOptions stream;
  int batch = 1;
  int image_size = 224;
  // A random crop and flip; otherwise the centre crop.
  bool augment = true;
  Output output = Output::kBytes;
  int decode_threads = 1;
  // It starts as it would go on after this many.
  int64_t skipped_batches = 0;
  ImageRecipe recipe;
  // If set, ordinary JPEGs are left to these, one for each batch that is held. It needs Output::kBytes, three channels
  // and undistorted colours.
  std::function<std::unique_ptr<BatchDecoder>()> make_decoder;
};

// Decodes a RecordStream into batches, a few ahead, on several threads. The batches do not depend on how many.
class Pipeline {
 public:
  // Seconds so far, over all decoders.
  struct DecoderTime {
    double busy = 0;
    // With room for an image, but no record to decode.
    double starved = 0;
    // With a BatchDecoder: the seconds in which at least one was at work, and the images that it decoded and did not.
    double device_busy = 0;
    int64_t on_device = 0;
    int64_t on_host = 0;
  };

  // One in use, two ahead, and more if those would not keep every decoder at work.
  static int batches_held(const PipelineOptions& options) { return 3 + 2 * options.decode_threads / options.batch; }

  // An upper bound, for images of ordinary size.
  static double memory_needed(const PipelineOptions& options);

  // The set must outlive it.
  Pipeline(const DataSet& set, const PipelineOptions& options);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  // Waits for the next batch, which is valid until the next call. Null at the end. Rethrows what a thread met.
  const Batch* next();

  RecordStream& stream() { return stream_; }
  DecoderTime decoder_time();

 private:
  struct Slot {
    Batch batch;
    // Places in it that a decoder is done with.
    int settled = 0;
    bool is_ready = false;
    std::unique_ptr<BatchDecoder> decoder;
    std::vector<Crop> crops;
  };

  void decode();
  bool reserve_place();
  void fill(int64_t place, std::optional<Record> record, Augmenter& augmenter);
  void prepare(int64_t place, Record& record, Augmenter& augmenter);
  void finish_on_device(Slot& slot, Augmenter& augmenter);
  Slot& slot_of(int64_t place) { return slots_[place / options_.batch % slots_.size()]; }

  PipelineOptions options_;
  RecordStream stream_;
  std::vector<Slot> slots_;
  std::atomic<double> busy_ = 0;
  std::atomic<double> starved_ = 0;

  // Held while taking a record, so that records and places are paired in order.
  std::mutex stream_mutex_;
  int64_t next_place_ = 0;
  // One past the last place that was given a record.
  std::atomic<int64_t> places_given_ = 0;

  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable has_batch_;
  int64_t reserved_ = 0;
  // The batch that the consumer holds or waits for.
  int64_t current_ = 0;
  bool holding_ = false;
  bool stopping_ = false;
  std::exception_ptr failure_;
  // Only its members for a BatchDecoder count. While any is at work, the time of the first one's start has been taken
  // off device_busy.
  DecoderTime devices_;
  int devices_at_work_ = 0;

  std::vector<std::jthread> threads_;
};

}  // namespace gradmark
