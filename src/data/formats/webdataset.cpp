#include "data/formats/webdataset.h"

#include <fmt/format.h>

#include <set>

#include "base/text/text.h"
#include "data/formats/tar.h"
#include "data/storage/listing.h"

namespace gradmark {
namespace {

constexpr size_t kMostFields = 1000;

struct MemberName {
  std::string key;
  // In lower case, with its first dot.
  std::string field;

  bool is_image() const { return is_image_name(field); }
  bool is_label() const { return field.ends_with(".cls"); }
};

// The next file that belongs to a sample. Hidden ones, those with no dot, and what lies under __NAME__/ do not.
std::optional<MemberName> next_member(TarReader& tar) {
  while (const std::optional<std::string> name = tar.next()) {
    const size_t base = name->rfind('/') + 1;
    const size_t dot = name->find('.', base);
    const std::string_view top = std::string_view(*name).substr(0, name->find('/'));
    if (dot == std::string::npos || dot == base || (top.starts_with("__") && top.ends_with("__"))) continue;
    return MemberName{name->substr(0, dot), lower_case(name->substr(dot))};
  }
  return std::nullopt;
}

class SampleReader final : public RecordReader {
 public:
  SampleReader(std::unique_ptr<ByteStream> shard, bool labelled) : tar_(std::move(shard)), labelled_(labelled) {}

  bool next(Record& record) override {
    while (true) {
      Sample sample;
      if (!fault_) gather(sample, record);
      // What was read before a fault is still good, so the fault waits for the next call.
      if (fault_ && !is_whole(sample)) {
        record.place.offset = sample.fields.empty() ? tar_.offset() : sample.offset;
        follows_fault_ = true;
        throw CorruptRecord(std::exchange(fault_, std::nullopt).value_or(""));
      }
      if (sample.fields.empty()) return false;
      // The rest of a sample that has been reported.
      if (std::exchange(follows_fault_, false) && !is_whole(sample)) continue;
      record.place.offset = sample.offset;
      record.label = label_of(sample);
      return true;
    }
  }

 private:
  struct Sample {
    std::string key;
    int64_t offset = 0;
    std::set<std::string> fields;
    std::optional<std::string> repeated;
    bool has_image = false;
    std::optional<std::string> label;
  };

  bool is_whole(const Sample& sample) const { return sample.has_image && (sample.label || !labelled_); }

  void gather(Sample& sample, Record& record) {
    try {
      if (!ahead_) ahead_ = next_member(tar_);
      if (!ahead_) return;
      sample = {ahead_->key, tar_.offset()};
      for (; ahead_ && ahead_->key == sample.key; ahead_ = next_member(tar_)) take(*ahead_, sample, record);
    } catch (const CorruptRecord& damage) {
      ahead_.reset();
      fault_ = damage.what();
    }
  }

  void take(const MemberName& name, Sample& sample, Record& record) {
    if (sample.fields.size() < kMostFields && !sample.fields.insert(name.field).second) sample.repeated = name.field;
    if (name.is_image() && !sample.has_image) {
      tar_.read(record.bytes);
      sample.has_image = true;
    } else if (name.is_label() && labelled_ && !sample.label) {
      std::string text;
      tar_.read(text);
      sample.label = std::move(text);
    }
  }

  // Throws CorruptRecord unless the sample can be used.
  int64_t label_of(const Sample& sample) const {
    const std::string key = sample.key.substr(0, 200);
    if (sample.repeated) throw CorruptRecord(fmt::format("the sample {} has its {} twice", key, *sample.repeated));
    if (!is_whole(sample)) {
      throw CorruptRecord(
          fmt::format("the sample {} has no {}, only {} (a sample's files must be adjacent, as `tar "
                      "--sort=name` puts them)",
                      key, sample.has_image ? ".cls" : ".jpg, .jpeg or .png",
                      some_of({sample.fields.begin(), sample.fields.end()})));
    }
    if (!sample.label) return 0;
    std::string_view text = *sample.label;
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    if (const auto label = parse_number<int64_t>(trim(text))) return *label;
    throw CorruptRecord(
        fmt::format("the .cls of the sample {} is {:?}, not one whole number", key, text.substr(0, 40)));
  }

  TarReader tar_;
  bool labelled_;
  // The first file of the next sample, whose content has not been read.
  std::optional<MemberName> ahead_;
  std::optional<std::string> fault_;
  bool follows_fault_ = false;
};

}  // namespace

std::unique_ptr<RecordReader> open_samples(std::unique_ptr<ByteStream> shard, bool labelled) {
  return std::make_unique<SampleReader>(std::move(shard), labelled);
}

ShardContent look_into_shard(std::unique_ptr<ByteStream> shard) {
  // The second file is looked at however large the first is.
  constexpr int kFewestFiles = 2;
  constexpr int kMostFiles = 1000;
  constexpr int64_t kMostShardBytes = 4'000'000;
  TarReader tar(std::move(shard));
  ShardContent content;
  for (int files = 0; files < kFewestFiles || (files < kMostFiles && tar.offset() < kMostShardBytes); ++files) {
    try {
      const std::optional<MemberName> name = next_member(tar);
      if (!name) break;
      content.has_images |= name->is_image();
      content.has_labels |= name->is_label();
      if (content.has_images && content.has_labels) break;
    } catch (const CorruptRecord&) {
      continue;
    }
  }
  return content;
}

std::string serialize_sample(const std::string& key, std::string_view image, int label) {
  const bool is_png = image.starts_with("\x89PNG");
  return tar_member(key + ".cls", std::to_string(label)) + tar_member(key + (is_png ? ".png" : ".jpg"), image);
}

}  // namespace gradmark
