#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "data/storage/local_writer.h"
#include "data/storage/storage_wait.h"
#include "data/storage/store.h"

namespace gradmark {
namespace {

class FileStream final : public ByteStream {
 public:
  FileStream(fs::path path, const FileOptions& options) : path_(std::move(path)), options_(options) {
    const double start = now();
    file_ = open_for_reading(path_);
    size_ = std::clamp<int64_t>(size_of(file_) - options.offset, 0, options.length.value_or(INT64_MAX));
    lead_ = options.direct ? options.offset % kDirectAlignment : 0;
    if (options.offset > 0) ::lseek(file_.get(), options.offset - lead_, SEEK_SET);
    opening_ = now() - start;
    if (options.evict) ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_DONTNEED);
    if (options.direct && ::fcntl(file_.get(), F_SETFL, O_DIRECT) != 0) {
      throw Unsupported(fmt::format("{}: its file system has no direct I/O", path_.string()), "drop --direct-io");
    }
    if (size_ > kReadSize) ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
    capacity_ = std::min(kReadSize, ((lead_ + size_) / kDirectAlignment + 1) * kDirectAlignment);
    storage_ = std::make_unique_for_overwrite<Bytes>(capacity_ + kDirectAlignment);
    void* aligned = storage_.get();
    size_t space = capacity_ + kDirectAlignment;
    buffer_ = static_cast<char*>(std::align(kDirectAlignment, capacity_, aligned, space));
  }

  std::optional<int64_t> size() const override { return size_; }

 private:
  std::string_view fetch() override {
    if (fetched_ >= size_) return {};
    const double start = now();
    const int64_t left = size_ - fetched_;
    const int64_t wanted =
        std::min(capacity_, (lead_ + left + kDirectAlignment - 1) / kDirectAlignment * kDirectAlignment);
    ssize_t count = 0;
    while ((count = ::read(file_.get(), buffer_, wanted)) < 0) {
      if (errno == EINTR) continue;
      throw InputError(
          fmt::format("cannot read {} at byte {}: {}", path_.string(), options_.offset + fetched_, errno_text(errno)),
          "check the storage, and that the file is still there");
    }
    const int64_t lead = std::exchange(lead_, 0);
    count = std::clamp<int64_t>(count - lead, 0, left);
    // For small files on network storage, opening is most of the wait.
    const double seconds = now() - start + std::exchange(opening_, 0);
    if (options_.meter != nullptr) options_.meter->add(count, seconds, options_.own_share);
    fetched_ += count;
    return {buffer_ + lead, static_cast<size_t>(count)};
  }

  fs::path path_;
  FileOptions options_;
  Descriptor file_;
  int64_t size_ = 0;
  int64_t fetched_ = 0;
  // Direct I/O starts on a block, which may be this far before the offset.
  int64_t lead_ = 0;
  double opening_ = 0;
  int64_t capacity_ = 0;
  using Bytes = char[];  // NOLINT(modernize-avoid-c-arrays): a vector would fill it with zeros for each small file.
  std::unique_ptr<Bytes> storage_;
  char* buffer_ = nullptr;
};

// Whatever is mounted: disks, NFS, Lustre, FUSE.
class LocalStore final : public Store {
 public:
  PathKind kind(const fs::path& path) const override {
    std::error_code ignored;
    const fs::file_status status = fs::status(path, ignored);
    if (fs::is_directory(status)) return PathKind::kFolder;
    return fs::exists(status) ? PathKind::kFile : PathKind::kAbsent;
  }

  // It asks for no file's status unless the listing lacks its type.
  Listing list(const fs::path& folder) const override {
    Listing listing;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      std::string name = entry->path().filename().string();
      if (is_hidden_name(name)) continue;
      std::error_code ignored;
      const bool is_folder = entry->is_directory(ignored);
      if (is_folder && entry->is_symlink(ignored)) listing.links.insert(name);
      (is_folder ? listing.folders : listing.files).push_back(std::move(name));
    }
    if (error) {
      throw InputError(fmt::format("cannot list {}: {}", folder.string(), error.message()),
                       "check that your user may read it");
    }
    std::ranges::sort(listing.files);
    std::ranges::sort(listing.folders);
    return listing;
  }

  std::unique_ptr<ByteStream> open(const fs::path& file, const FileOptions& options) const override {
    return std::make_unique<FileStream>(file, options);
  }

  std::optional<int64_t> size(const fs::path& file) const override {
    std::error_code error;
    const auto bytes = static_cast<int64_t>(fs::file_size(file, error));
    return error ? std::nullopt : std::optional(bytes);
  }

  void evict(const fs::path& file, bool flushes) const override {
    const Descriptor opened = with_stall_watch(file, [&] { return open_for_reading(file); });
    if (flushes) ::fdatasync(opened.get());
    ::posix_fadvise(opened.get(), 0, 0, POSIX_FADV_DONTNEED);
  }

  void flush_all(const fs::path& file) const override { ::syncfs(open_for_reading(file).get()); }

  std::unique_ptr<FileWriter> create(const fs::path& file, const WriteOptions& options) const override {
    return create_local_file(file, options);
  }

  void make_folders(const fs::path& folder) const override {
    fs::path made;
    for (const fs::path& part : folder) {
      made /= part;
      if (kind(made) == PathKind::kFolder) continue;
      // Another rank may be making it too.
      if (::mkdir(made.c_str(), 0777) != 0) {
        if (const int code = errno; kind(made) != PathKind::kFolder) fail_to_change("create", made, code);
      }
      flush_folder_of(made);
    }
  }

  void remove(const fs::path& file) const override {
    if (::unlink(file.c_str()) != 0 && errno != ENOENT) fail_to_change("remove", file, errno);
  }

  bool remove_empty_folder(const fs::path& folder) const override {
    if (::rmdir(folder.c_str()) == 0 || errno == ENOENT) return true;
    if (errno != ENOTEMPTY && errno != EEXIST) fail_to_change("remove", folder, errno);
    return false;
  }

  void remove_unfinished(const fs::path& file) const override {
    std::error_code error;
    for (fs::directory_iterator entry(file.has_parent_path() ? file.parent_path() : ".", error);
         !error && entry != fs::directory_iterator(); entry.increment(error)) {
      if (is_unfinished_name_of(file, entry->path().filename().string())) remove(entry->path());
    }
  }

  std::optional<int64_t> free_space(const fs::path& folder) const override {
    std::error_code error;
    fs::path existing = fs::absolute(folder, error);
    while (!fs::exists(existing, error) && existing.has_relative_path()) existing = existing.parent_path();
    const fs::space_info space = fs::space(existing, error);
    // A FUSE file system that keeps no count says that it has no size at all.
    if (error || space.capacity == 0) return std::nullopt;
    return static_cast<int64_t>(std::min<uintmax_t>(space.available, INT64_MAX));
  }
};

}  // namespace

const Store& local_store() {
  static const LocalStore local;
  return local;
}

}  // namespace gradmark
