#include "data/storage/local_writer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <random>

#include "base/error.h"
#include "base/io/atomic_file.h"

namespace gradmark {
namespace {

// Whole and aligned blocks suit striped storage, and leave large folios in the page cache. One direct write at a time
// must be larger to keep a disk busy.
constexpr size_t kCachedBlock = 1 << 20;
constexpr size_t kDirectBlock = 8 << 20;
// The disk is set to work after each such amount, so that it does not lie idle until the last byte.
constexpr int64_t kWriteBehindBytes = 8 << 20;

// As AtomicFile names its own.
std::string unfinished_name(const fs::path& file, uint32_t mark) {
  return fmt::format(".{}.{:08x}.unfinished", file.filename().string(), mark);
}

// Some file systems have no such call.
bool flush_descriptor(const Descriptor& file) { return ::fsync(file.get()) == 0 || errno == EINVAL || errno == ENOSYS; }

class LocalWriter final : public FileWriter {
 public:
  LocalWriter(fs::path target, const WriteOptions& options)
      : target_(std::move(target)),
        written_(options.renames ? target_.parent_path() / unfinished_name(target_, std::random_device()()) : target_),
        options_(options),
        block_(options.direct ? kDirectBlock : kCachedBlock) {
    staging_.reset(static_cast<char*>(std::aligned_alloc(kDirectAlignment, block_)));
    if (!staging_) throw std::bad_alloc();
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (options.renames ? O_EXCL : O_TRUNC);
    file_ = Descriptor(::open(written_.c_str(), flags, 0666));
    if (!file_) fail();
    if (options.direct && ::fcntl(file_.get(), F_SETFL, O_DIRECT) != 0) {
      ::unlink(written_.c_str());
      throw Unsupported(fmt::format("{}: its file system has no direct I/O", target_.string()), "drop --direct-io");
    }
  }
  LocalWriter(const LocalWriter&) = delete;
  LocalWriter& operator=(const LocalWriter&) = delete;
  ~LocalWriter() override {
    if (!committed_) ::unlink(written_.c_str());
  }

  void write(std::string_view bytes) override {
    while (!bytes.empty()) bytes.remove_prefix(write_some(bytes));
  }

  void commit() override {
    if (staged_ > 0) {
      const size_t whole = options_.direct ? staged_ - staged_ % kDirectAlignment : 0;
      put({staging_.get(), whole});
      // Direct I/O takes no part of a block.
      ::fcntl(file_.get(), F_SETFL, 0);
      put({staging_.get() + whole, staged_ - whole});
    }
    if (options_.flushes && !flush_descriptor(file_)) fail();
    // NFS and FUSE may report a fault only when a descriptor is closed.
    if (::close(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)) != 0) fail();
    file_ = Descriptor();
    if (options_.renames && ::rename(written_.c_str(), target_.c_str()) != 0) fail();
    committed_ = true;
    if (options_.flushes) flush_folder_of(target_);
  }

 private:
  // Returns how much it took.
  size_t write_some(std::string_view bytes) {
    const bool is_aligned = !options_.direct || reinterpret_cast<uintptr_t>(bytes.data()) % kDirectAlignment == 0;
    if (staged_ == 0 && is_aligned && bytes.size() >= block_) {
      put(bytes.substr(0, block_));
      return block_;
    }
    const size_t count = bytes.copy(staging_.get() + staged_, block_ - staged_);
    staged_ += count;
    if (staged_ == block_) put({staging_.get(), std::exchange(staged_, 0)});
    return count;
  }

  void put(std::string_view bytes) {
    if (!write_all(file_.get(), bytes)) fail();
    size_ += std::ssize(bytes);
    if (options_.flushes && !options_.direct && !bytes.empty() && size_ % kWriteBehindBytes == 0)
      ::sync_file_range(file_.get(), size_ - kWriteBehindBytes, kWriteBehindBytes, SYNC_FILE_RANGE_WRITE);
  }

  [[noreturn]] void fail() const { fail_to_change("write", target_, errno); }

  fs::path target_;
  fs::path written_;
  WriteOptions options_;
  size_t block_;
  Descriptor file_;
  int64_t size_ = 0;
  std::unique_ptr<char, void (*)(void*)> staging_{nullptr, std::free};
  size_t staged_ = 0;
  bool committed_ = false;
};

}  // namespace

std::unique_ptr<FileWriter> create_local_file(const fs::path& file, const WriteOptions& options) {
  return std::make_unique<LocalWriter>(file, options);
}

bool is_unfinished_name_of(const fs::path& file, const std::string& name) {
  return AtomicFile::is_leftover(name) && name.size() == unfinished_name(file, 0).size() &&
         name.starts_with(fmt::format(".{}.", file.filename().string()));
}

void flush_folder_of(const fs::path& entry) {
  const fs::path folder = entry.has_parent_path() ? entry.parent_path() : ".";
  const Descriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened || !flush_descriptor(opened)) fail_to_change("write", folder, errno);
}

void fail_to_change(std::string_view verb, const fs::path& path, int code) {
  const char* remedy = "choose a folder that your user may write to";
  if (code == ENOSPC || code == EDQUOT) remedy = "free some space, or choose another folder";
  if (code == EFBIG) remedy = kRaiseFileLimit;
  if (code == EIO) remedy = "check the storage";
  throw Error(fmt::format("cannot {} {}: {}", verb, path.string(), errno_text(code)), remedy);
}

}  // namespace gradmark
