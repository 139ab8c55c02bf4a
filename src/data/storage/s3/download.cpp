#include "data/storage/s3/download.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "base/text/text.h"
#include "data/storage/s3/client.h"
#include "data/storage/s3/faults.h"

namespace gradmark::s3 {
namespace {

// One connection to AWS gives under 100 MB/s.
constexpr size_t kRangesAtOnce = 4;

// The first range is small, and nothing is read ahead until that is used up, since many callers only look at the start.
class ObjectStream final : public ByteStream {
 public:
  ObjectStream(Address address, const FileOptions& options)
      : address_(std::move(address)), options_(options), asked_to_(options.offset), end_(options.offset) {
    if (options.length == 0) return;
    const double start = now();
    ask_for(std::min(kReadSize, options.length.value_or(kReadSize)));
    const Response& first = ranges_.front().request.wait();
    opening_ = now() - start;
    // The object ends before the range starts, as an empty one does.
    constexpr int kRangeNotSatisfiable = 416;
    if (first.status == kRangeNotSatisfiable) {
      ranges_.clear();
      return;
    }
    if (!first.ok()) throw InputError(explain("read", address_, first));
    const std::string range = first.header("content-range");
    const auto size = parse_number<int64_t>(range.substr(range.rfind('/') + 1));
    if (!size && !first.bytes.empty()) throw InputError(not_s3("read", address_));
    end_ += std::clamp<int64_t>(size.value_or(0) - options.offset, 0, options.length.value_or(INT64_MAX));
    asked_to_ = std::min(asked_to_, end_);
    ranges_.front().length = asked_to_ - options.offset;
    version_ = first.header("etag");
  }

  std::optional<int64_t> size() const override { return end_ - options_.offset; }

 private:
  struct Range {
    Range(Call call, int64_t bytes) : request(std::move(call)), length(bytes) {}

    Request request;
    int64_t length;
  };

  void ask_for(int64_t length) {
    Call call{"GetObject", "GET", address_};
    call.headers.emplace_back("Range", fmt::format("bytes={}-{}", asked_to_, asked_to_ + length - 1));
    // Or the ranges might be of two different objects.
    if (!version_.empty()) call.headers.emplace_back("If-Match", version_);
    if (options_.meter != nullptr) call.meter = &options_.meter->requests();
    ranges_.emplace_back(std::move(call), length);
    asked_to_ += length;
  }

  std::string_view fetch() override {
    const double start = now();
    if (std::exchange(has_given_, true) && !ranges_.empty()) {
      ranges_.pop_front();
      while (ranges_.size() < kRangesAtOnce && asked_to_ < end_)
        ask_for(std::min(kPartBytes - asked_to_ % kPartBytes, end_ - asked_to_));
    }
    if (ranges_.empty()) return {};
    const Response& response = ranges_.front().request.wait();
    if (!response.ok()) throw InputError(explain("read", address_, response));
    if (std::ssize(response.bytes) != ranges_.front().length) throw InputError(not_s3("read", address_));
    if (options_.meter != nullptr)
      options_.meter->add(std::ssize(response.bytes), now() - start + std::exchange(opening_, 0), options_.own_share);
    return response.bytes;
  }

  Address address_;
  FileOptions options_;
  // Offsets in the object.
  int64_t asked_to_;
  int64_t end_;
  std::string version_;
  // In order. Once a piece has been given, the first is the one that is being read.
  std::deque<Range> ranges_;
  bool has_given_ = false;
  double opening_ = 0;
};

}  // namespace

std::unique_ptr<ByteStream> download(const Address& address, const FileOptions& options) {
  return std::make_unique<ObjectStream>(address, options);
}

}  // namespace gradmark::s3
