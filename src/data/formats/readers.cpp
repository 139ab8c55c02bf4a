#include "data/formats/readers.h"

#include <fmt/format.h>

#include "base/text/units.h"
#include "data/formats/example.h"
#include "data/formats/tfrecord.h"
#include "data/formats/webdataset.h"
#include "data/storage/store.h"

namespace gradmark {
namespace {

class ExampleReader final : public RecordReader {
 public:
  explicit ExampleReader(std::unique_ptr<ByteStream> file) : records_(std::move(file)) {}

  bool next(Record& record) override {
    try {
      if (!records_.next(payload_)) return false;
    } catch (const CorruptRecord&) {
      record.place.offset = records_.offset();
      throw;
    }
    record.place.offset = records_.offset();
    ImageExample example = parse_example(payload_);
    record.bytes = std::move(example.image);
    record.label = example.label;
    return true;
  }

 private:
  TfRecordReader records_;
  std::string payload_;
};

class ImageFileReader final : public RecordReader {
 public:
  ImageFileReader(std::unique_ptr<ByteStream> file, int label) : file_(std::move(file)), label_(label) {}

  bool next(Record& record) override {
    const std::unique_ptr<ByteStream> file = std::move(file_);
    if (!file) return false;
    record.place.offset = 0;
    if (const int64_t size = file->size().value_or(0); size > kLargestRecord) {
      throw CorruptRecord(
          fmt::format("a file of {} is above the limit of 256 MB", format_bytes(static_cast<double>(size))));
    }
    record.bytes.clear();
    file->read(record.bytes, kLargestRecord);
    record.label = label_;
    return true;
  }

 private:
  std::unique_ptr<ByteStream> file_;
  int label_;
};

std::unique_ptr<ByteStream> inflate_if_gzip(std::unique_ptr<ByteStream> file) {
  return file->peek().starts_with("\x1f\x8b") ? inflate(std::move(file)) : std::move(file);
}

// MNIST's form: two zero bytes, a type, a rank, that many big-endian sizes, then the values.
class IdxReader final : public RecordReader {
 public:
  IdxReader(std::unique_ptr<ByteStream> images, std::unique_ptr<ByteStream> labels)
      : images_(inflate_if_gzip(std::move(images))), labels_(inflate_if_gzip(std::move(labels))) {}

  bool next(Record& record) override {
    record.place.offset = images_->position();
    // With no framing, nothing after a fault can be trusted; so the count is restored only on success.
    int64_t left = std::exchange(left_, 0);
    if (left < 0) left = read_headers();
    if (left == 0) return false;
    record.place.offset = images_->position();
    record.bytes.clear();
    std::string label;
    if (!images_->read(record.bytes, int64_t{size_.width} * size_.height))
      throw CorruptRecord("truncated: the file ends inside the image");
    if (!labels_->read(label, 1)) throw CorruptRecord("truncated: the file of labels ends before this image's");
    record.raw = size_;
    record.label = as_bytes(label)[0];
    left_ = left - 1;
    return true;
  }

 private:
  static std::vector<int64_t> read_sizes(ByteStream& stream, char rank, std::string_view what) {
    std::string header;
    if (!stream.read(header, 4 + 4 * rank) || header.substr(0, 4) != std::string{0, 0, 8, rank}) {
      throw CorruptRecord(fmt::format("the {} do not start with the header of an IDX file of bytes", what));
    }
    std::vector<int64_t> sizes(rank);
    for (size_t i = 4; i < header.size(); ++i) sizes[i / 4 - 1] = sizes[i / 4 - 1] << 8 | as_bytes(header)[i];
    return sizes;
  }

  int64_t read_headers() {
    const std::vector<int64_t> sizes = read_sizes(*images_, 3, "images");
    const int64_t labels = read_sizes(*labels_, 1, "labels")[0];
    if (sizes[0] != labels) throw CorruptRecord(fmt::format("it has {} images but {} labels", sizes[0], labels));
    if (sizes[1] == 0 || sizes[2] == 0 || sizes[1] > kLargestImage / sizes[2]) {
      throw CorruptRecord(
          fmt::format("images of {}x{} are empty or above the limit of 100 megapixels", sizes[2], sizes[1]));
    }
    size_ = {static_cast<int>(sizes[2]), static_cast<int>(sizes[1])};
    return labels;
  }

  std::unique_ptr<ByteStream> images_;
  std::unique_ptr<ByteStream> labels_;
  Size size_;
  int64_t left_ = -1;
};

// CIFAR-10's binary form: a label byte, then 32x32 red, green and blue planes.
class CifarReader final : public RecordReader {
 public:
  explicit CifarReader(std::unique_ptr<ByteStream> file) : file_(std::move(file)) {}

  bool next(Record& record) override {
    constexpr int kSide = 32;
    constexpr int64_t kPixels = int64_t{kSide} * kSide;
    record.place.offset = file_->position();
    stored_.clear();
    if (!file_->read(stored_, 1 + 3 * kPixels)) {
      if (stored_.empty()) return false;
      throw CorruptRecord("truncated: the file ends inside the image");
    }
    record.label = as_bytes(stored_)[0];
    if (record.label > 9) throw CorruptRecord(fmt::format("label {} is not one of CIFAR-10's, 0 to 9", record.label));
    record.bytes.resize(3 * kPixels);
    for (int64_t i = 0; i < 3 * kPixels; ++i) record.bytes[i] = stored_[1 + i % 3 * kPixels + i / 3];
    record.raw = {kSide, kSide};
    return true;
  }

 private:
  std::unique_ptr<ByteStream> file_;
  std::string stored_;
};

}  // namespace

fs::path idx_labels_of(const fs::path& images) {
  std::string name = images.filename().string();
  for (const auto& [from, to] : {std::pair{"images", "labels"}, std::pair{"idx3", "idx1"}}) {
    if (const size_t at = name.rfind(from); at != std::string::npos)
      name.replace(at, std::string_view(from).size(), to);
  }
  fs::path labels = images.parent_path() / name;
  // One of the pair may have been unpacked and the other not.
  const fs::path other = name.ends_with(".gz") ? fs::path(labels).replace_extension() : fs::path(labels) += ".gz";
  const Store& store = store_of(images);
  return !store.size(labels) && store.size(other) ? other : labels;
}

std::unique_ptr<RecordReader> open_records(const DataSet& set, int64_t file, const StreamOpener& open) {
  const fs::path path = set.path_of(file);
  switch (set.format) {
    case DataFormat::kTfRecord: return std::make_unique<ExampleReader>(open(path));
    case DataFormat::kImages: return std::make_unique<ImageFileReader>(open(path), set.files[file].label);
    case DataFormat::kIdx: return std::make_unique<IdxReader>(open(path), open(idx_labels_of(path)));
    case DataFormat::kWebDataset: return open_samples(open(path), set.labelled);
    case DataFormat::kCifar: break;
  }
  return std::make_unique<CifarReader>(open(path));
}

}  // namespace gradmark
