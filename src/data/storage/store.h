#pragma once

#include <set>

#include "data/storage/byte_stream.h"
#include "data/storage/read_meter.h"

namespace gradmark {

struct FileOptions {
  // O_DIRECT: past the page cache. An object is never in that.
  bool direct = false;
  // Drop the file from the page cache first.
  bool evict = false;
  // It must outlive the stream.
  ReadMeter* meter = nullptr;
  // For the meter: 1 / the number of ranks that read this file.
  double own_share = 1;
  // The stream gives these bytes, as far as the file has them. Its size() and position() count from `offset`.
  int64_t offset = 0;
  std::optional<int64_t> length;
};

struct WriteOptions {
  // An upload has at most 10,000 parts, so an object above 80 GB needs this. It may be a tenth too small.
  int64_t expected_bytes = 0;
  // Write under a hidden name and rename, so that not even a kill leaves a part under the real one. An object always
  // appears whole.
  bool renames = true;
  // O_DIRECT. Pieces whose address and size are multiples of 4,096 are written with no copy.
  bool direct = false;
  // Without it, a file is durable only after Store::flush_all().
  bool flushes = true;
  // It must outlive the writer.
  RequestMeter* meter = nullptr;
};

// A file that is being written. One that is destroyed before commit() leaves nothing behind. Calls throw Error.
class FileWriter {
 public:
  virtual ~FileWriter() = default;

  virtual void write(std::string_view bytes) = 0;
  // After this the file is whole and durable, and has replaced any other of its name.
  virtual void commit() = 0;
};

struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> folders;
  // Those of the folders that are symbolic links.
  std::set<std::string> links;
};

enum class PathKind : uint8_t { kAbsent, kFile, kFolder };

// Where bytes lie: a file system or an object store. Any thread may call it. Calls that read throw InputError, and
// those that write throw Error. In an object store, a folder is a prefix, and is there as long as an object has it.
class Store {
 public:
  virtual ~Store() = default;

  virtual PathKind kind(const fs::path& path) const = 0;
  // Sorted, without hidden entries. A prefix that no object has is empty; a folder that is not there is an error.
  virtual Listing list(const fs::path& folder) const = 0;
  virtual std::unique_ptr<ByteStream> open(const fs::path& file, const FileOptions& options) const = 0;
  // Nothing if it is not there.
  virtual std::optional<int64_t> size(const fs::path& file) const = 0;
  // Drops it from this machine's cache. Without `flushes`, what has not been written out yet stays.
  virtual void evict(const fs::path& file, bool flushes) const = 0;
  // Writes out all that is waiting on the storage of this file.
  virtual void flush_all(const fs::path& file) const = 0;

  // Its folder must be there.
  virtual std::unique_ptr<FileWriter> create(const fs::path& file, const WriteOptions& options) const = 0;
  // With those above it, and durably. One that is there is no error.
  virtual void make_folders(const fs::path& folder) const = 0;
  // One that is not there is no error.
  virtual void remove(const fs::path& file) const = 0;
  // False if it holds something, and so stays.
  virtual bool remove_empty_folder(const fs::path& folder) const = 0;
  // What killed writers of this file have left: hidden files, or open uploads. None may be at work on it.
  virtual void remove_unfinished(const fs::path& file) const = 0;
  // In bytes, for a folder that need not be there yet. Nothing where it is not known, as in an object store.
  virtual std::optional<int64_t> free_space(const fs::path& folder) const = 0;
};

// Whether it starts with s3://. Such a path takes `/` and parent_path(), but not fs::absolute() or lexically_normal().
bool is_object_url(const fs::path& path);

const Store& store_of(const fs::path& path);
// For store_of(). The S3 library is loaded when this is first called.
const Store& s3_store();
const Store& local_store();

inline Listing list_folder(const fs::path& folder) { return store_of(folder).list(folder); }

inline PathKind kind_of_path(const fs::path& path) { return store_of(path).kind(path); }

inline std::unique_ptr<ByteStream> open_file(const fs::path& file, const FileOptions& options = {}) {
  return store_of(file).open(file, options);
}

inline std::unique_ptr<FileWriter> create_file(const fs::path& file, const WriteOptions& options = {}) {
  return store_of(file).create(file, options);
}

// As read_file(), in any store.
std::string read_stored(const fs::path& file, int64_t limit);
// Creates, writes and commits.
void write_stored(const fs::path& file, std::string_view bytes);

// How many questions about small files to ask of a store at once, since each may be a round trip.
constexpr int kLookUpsAtOnce = 16;

// Such as ".git" and "lost+found".
bool is_hidden_name(const std::string& name);

}  // namespace gradmark
