#include "data/storage/s3/upload.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <deque>

#include "base/clock.h"
#include "base/error.h"
#include "base/process/interrupt.h"
#include "base/text/units.h"
#include "data/storage/s3/client.h"
#include "data/storage/s3/faults.h"
#include "data/storage/s3/xml.h"

namespace gradmark::s3 {
namespace {

constexpr int64_t kMostParts = 10'000;
// What is under way at once: eight of the usual parts, or fewer of the larger ones, and at least two.
constexpr int64_t kBytesAtOnce = 8 * kPartBytes;

int64_t part_bytes_for(int64_t expected) {
  constexpr int64_t kMebibyte = 1 << 20;
  const int64_t least = expected / (kMostParts * 9 / 10);
  return std::max(kPartBytes, (least / kMebibyte + 1) * kMebibyte);
}

Response abort_upload(const Address& address, const std::string& id) {
  Response response = send({.operation = "AbortMultipartUpload",
                            .method = "DELETE",
                            .address = address,
                            .query = {{"uploadId", id}},
                            .ignores_interrupts = true});
  // It has gone already.
  if (response.status == 404) response.fault = 0;
  return response;
}

class ObjectWriter final : public FileWriter {
 public:
  ObjectWriter(Address address, const WriteOptions& options)
      : address_(std::move(address)), options_(options), part_bytes_(part_bytes_for(options.expected_bytes)) {}
  ObjectWriter(const ObjectWriter&) = delete;
  ObjectWriter& operator=(const ObjectWriter&) = delete;
  ~ObjectWriter() override {
    if (id_.empty()) return;
    try {
      // A part that the server is still storing outlives the abort, and hanging up does not stop that.
      const double deadline = now() + (interrupt_signal() != 0 ? 3 : 30);
      for (Part& part : parts_) part.request.end_by(deadline);
      if (abort_upload(address_, id_).ok()) return;
    } catch (...) {  // NOLINT(bugprone-empty-catch): the warning follows.
    }
    std::fprintf(stderr,
                 "warning: an unfinished upload of s3://%s/%s could not be aborted, and takes up space until it is\n",
                 address_.bucket.c_str(), address_.key.c_str());
  }

  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (std::ssize(*filling_) == part_bytes_) send_part();
      const std::string_view piece = bytes.substr(0, part_bytes_ - filling_->size());
      // A small object does not need a whole part's memory.
      if (std::ssize(*filling_) + std::ssize(piece) > kReadSize) filling_->reserve(part_bytes_);
      filling_->append(piece);
      bytes.remove_prefix(piece.size());
    }
  }

  void commit() override {
    if (id_.empty()) {
      check(send(call("PutObject", "PUT", {}, filling_)));
      return;
    }
    send_part();
    while (!parts_.empty()) settle_oldest_part();
    const auto list = std::make_shared<std::string>(fmt::format(
        R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{}</CompleteMultipartUpload>)",
        settled_));
    const Response done = send(call("CompleteMultipartUpload", "POST", {{"uploadId", id_}}, list));
    check(done);
    if (!Reply::parse(done.text, "CompleteMultipartUploadResult")) throw Error(not_s3("write", address_));
    id_.clear();
  }

 private:
  struct Part {
    Part(int64_t its_number, std::shared_ptr<std::string> its_bytes, Call call)
        : number(its_number), bytes(std::move(its_bytes)), request(std::move(call)) {}

    int64_t number;
    std::shared_ptr<std::string> bytes;
    Request request;
  };

  Call call(std::string operation, std::string method, decltype(Call::query) query,
            std::shared_ptr<const std::string> body = nullptr) const {
    return {std::move(operation), std::move(method), address_, std::move(query), {}, std::move(body), options_.meter};
  }

  void check(const Response& response) const {
    if (!response.ok()) throw Error(explain("write", address_, response));
  }

  void begin() {
    Call create = call("CreateMultipartUpload", "POST", {{"uploads", ""}});
    // Or the upload would be there, and its name unknown.
    create.ignores_interrupts = true;
    const Response begun = send(std::move(create));
    check(begun);
    id_ = Reply::parse(begun.text, "InitiateMultipartUploadResult").value_or(Reply()).field("UploadId");
    if (id_.empty()) throw Error(not_s3("write", address_));
  }

  void send_part() {
    if (id_.empty()) begin();
    if (++parts_sent_ > kMostParts) {
      throw Error(fmt::format("cannot write {}: it has outgrown 10,000 parts of {}", address_.url(),
                              format_bytes(static_cast<double>(part_bytes_))),
                  "write smaller objects");
    }
    parts_.emplace_back(
        parts_sent_, filling_,
        call("UploadPart", "PUT", {{"partNumber", std::to_string(parts_sent_)}, {"uploadId", id_}}, filling_));
    const bool is_full = std::ssize(parts_) >= std::max<int64_t>(2, kBytesAtOnce / part_bytes_);
    filling_ = is_full || parts_.front().request.has_ended() ? settle_oldest_part() : std::make_shared<std::string>();
  }

  // Returns its buffer, for the next.
  std::shared_ptr<std::string> settle_oldest_part() {
    Part& part = parts_.front();
    const Response& response = part.request.wait();
    check(response);
    settled_ += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", part.number,
                            xml_text(response.header("etag")));
    std::shared_ptr<std::string> bytes = std::move(part.bytes);
    parts_.pop_front();
    bytes->clear();
    return bytes;
  }

  Address address_;
  WriteOptions options_;
  int64_t part_bytes_;
  // Of the upload, while it is open.
  std::string id_;
  std::shared_ptr<std::string> filling_ = std::make_shared<std::string>();
  std::deque<Part> parts_;
  int64_t parts_sent_ = 0;
  // As CompleteMultipartUpload lists them.
  std::string settled_;
};

}  // namespace

std::unique_ptr<FileWriter> upload(const Address& address, const WriteOptions& options) {
  return std::make_unique<ObjectWriter>(address, options);
}

void abort_uploads(const Address& address) {
  constexpr const char* kVerb = "clear unfinished uploads of";
  Address bucket = address;
  bucket.key.clear();
  // Those of the key itself come first, so a page with none of them is the last that matters.
  for (bool more = true; more;) {
    const Response listed = send({"ListMultipartUploads", "GET", bucket, {{"prefix", address.key}, {"uploads", ""}}});
    if (!listed.ok()) throw Error(explain(kVerb, address, listed));
    std::optional<Reply> reply = Reply::parse(listed.text, "ListMultipartUploadsResult");
    if (!reply) throw Error(not_s3(kVerb, address));
    more = false;
    for (Reply::Fields& open : reply->entries["Upload"]) {
      if (open["Key"] != address.key) continue;
      const Response aborted = abort_upload(address, open["UploadId"]);
      if (!aborted.ok()) throw Error(explain(kVerb, address, aborted));
      more = aborted.status != 404 && reply->field("IsTruncated") == "true";
    }
  }
}

}  // namespace gradmark::s3
