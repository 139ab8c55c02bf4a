#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "data/storage/s3/download.h"
#include "data/storage/s3/faults.h"
#include "data/storage/s3/upload.h"
#include "data/storage/s3/xml.h"
#include "data/storage/store.h"

namespace gradmark::s3 {
namespace {

Response ask_for_page(const Address& folder, int most_keys, const std::string& token = "") {
  Call call{"ListObjectsV2", "GET", folder};
  call.address.key.clear();
  call.query = {
      {"list-type", "2"}, {"delimiter", "/"}, {"max-keys", std::to_string(most_keys)}, {"prefix", folder.prefix()}};
  if (!token.empty()) call.query.emplace_back("continuation-token", token);
  return send(std::move(call));
}

Reply page_in(const Response& response, const Address& folder) {
  if (!response.ok()) throw InputError(explain("list", folder, response));
  std::optional<Reply> page = Reply::parse(response.text, "ListBucketResult");
  if (!page) throw InputError(not_s3("list", folder));
  return std::move(*page);
}

bool holds_something(const Reply& page) { return !page.entries.empty() || page.field("IsTruncated") == "true"; }

// An empty name is that of the object by which a console marks a folder.
void add_name(std::string_view key, const std::string& prefix, std::vector<std::string>& names) {
  if (!key.starts_with(prefix)) return;
  key.remove_prefix(prefix.size());
  std::string name(key.substr(0, key.find('/')));
  if (!name.empty() && !is_hidden_name(name)) names.push_back(std::move(name));
}

void sort_distinct(std::vector<std::string>& names) {
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
}

class S3Store final : public Store {
 public:
  // The listing goes first, since the answer to a HEAD has no room to say what is wrong.
  PathKind kind(const fs::path& path) const override {
    const Address address(path);
    const bool may_be_object = address.key != address.prefix();
    const Response listed = ask_for_page(address, 1);
    // Keys that may read an object need not be allowed to list.
    if (listed.status == 403 && may_be_object && send({"HeadObject", "HEAD", address}).ok()) return PathKind::kFile;
    if (holds_something(page_in(listed, address)) || address.key.empty()) return PathKind::kFolder;
    return may_be_object && size(path) ? PathKind::kFile : PathKind::kAbsent;
  }

  Listing list(const fs::path& folder) const override {
    const Address address(folder);
    const std::string prefix = address.prefix();
    Listing listing;
    for (std::string token;;) {
      Reply page = page_in(ask_for_page(address, 1000, token), address);
      for (Reply::Fields& object : page.entries["Contents"]) add_name(object["Key"], prefix, listing.files);
      for (Reply::Fields& inner : page.entries["CommonPrefixes"]) add_name(inner["Prefix"], prefix, listing.folders);
      if (page.field("IsTruncated") != "true") break;
      const std::string next = page.field("NextContinuationToken");
      if (next.empty() || next == token) throw InputError(not_s3("list", address));
      token = next;
    }
    sort_distinct(listing.files);
    sort_distinct(listing.folders);
    return listing;
  }

  std::unique_ptr<ByteStream> open(const fs::path& file, const FileOptions& options) const override {
    return download(object_at(file), options);
  }

  std::optional<int64_t> size(const fs::path& file) const override {
    const Address address = object_at(file);
    const Response response = send({"HeadObject", "HEAD", address});
    if (response.status == 404) return std::nullopt;
    if (!response.ok()) throw InputError(explain("read", address, response));
    const auto bytes = parse_number<int64_t>(response.header("content-length"));
    if (!bytes) throw InputError(not_s3("read", address));
    return bytes;
  }

  // No object is cached on this machine, and none is there before it is durable.
  void evict(const fs::path& /*file*/, bool /*flushes*/) const override {}
  void flush_all(const fs::path& /*file*/) const override {}

  std::unique_ptr<FileWriter> create(const fs::path& file, const WriteOptions& options) const override {
    return upload(object_at(file), options);
  }

  // There is nothing to make, but a bucket that is not there, or wrong keys, show now.
  void make_folders(const fs::path& folder) const override {
    const Address address(folder);
    const Response listed = ask_for_page(address, 1);
    const bool may_not_list = Reply::parse(listed.text, "Error").value_or(Reply()).field("Code") == "AccessDenied";
    if (!listed.ok() && !may_not_list) throw InputError(explain("write to", address, listed));
  }

  void remove(const fs::path& file) const override {
    const Address address = object_at(file);
    const Response response = send({.operation = "DeleteObject", .method = "DELETE", .address = address});
    if (!response.ok() && response.status != 404) throw Error(explain("remove", address, response));
  }

  bool remove_empty_folder(const fs::path& folder) const override {
    const Address address(folder);
    return !holds_something(page_in(ask_for_page(address, 1), address));
  }

  void remove_unfinished(const fs::path& file) const override { abort_uploads(object_at(file)); }

  std::optional<int64_t> free_space(const fs::path& /*folder*/) const override { return std::nullopt; }

 private:
  // With no key, a PUT or a DELETE would be one of the bucket.
  static Address object_at(const fs::path& file) {
    Address address(file);
    if (address.key.empty()) throw InputError(file.string() + " is a bucket, not an object", "write s3://BUCKET/KEY");
    return address;
  }
};

}  // namespace
}  // namespace gradmark::s3

const gradmark::Store& gradmark::s3_store() {
  static const s3::S3Store store;
  return store;
}
