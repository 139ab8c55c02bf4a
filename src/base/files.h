#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace gradmark {

namespace fs = std::filesystem;

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// Opens a regular file. Throws InputError that names it.
Descriptor open_for_reading(const fs::path& file);
int64_t size_of(const Descriptor& file);

// Returns false, with errno set, if not all of it could be written.
bool write_all(int fd, std::string_view bytes);

// The whole of a file, or InputError if it cannot be read or is larger than `limit`.
std::string read_file(const fs::path& file, int64_t limit);

// A file of /proc or /sys without its last newline, or nothing if it is not there.
std::optional<std::string> read_pseudo_file(const fs::path& file);

// The same, if it holds just a whole number.
std::optional<int64_t> number_in(const fs::path& file);

// In text of "key value" or "key: value" lines, the first value of `key`.
std::optional<std::string> value_of(std::string_view text, std::string_view key);
// The number that this value starts with.
std::optional<int64_t> number_of(std::string_view text, std::string_view key);

// A file that gets its name only once it is whole and on the disk. Until then it is hidden beside that name.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path target);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  // Without `flush` it is still whole or absent if the process is killed, but not if the machine goes down.
  void commit(bool flush = true);

  // Whether this is the hidden name of an unfinished file, such as a killed process leaves.
  static bool is_leftover(const fs::path& file);

 private:
  [[noreturn]] void fail() const;

  fs::path target_;
  fs::path temporary_;
  Descriptor file_;
};

void write_atomically(const fs::path& file, std::string_view bytes);

// An environment variable that is set and not empty.
std::optional<std::string> environment_variable(const char* name);

inline std::string_view as_text(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline std::span<const uint8_t> as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace gradmark
