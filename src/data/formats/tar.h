#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "data/storage/byte_stream.h"

struct archive;

namespace gradmark {

// The regular files of a tar archive, plain or gzipped, in order.
class TarReader {
 public:
  explicit TarReader(std::unique_ptr<ByteStream> file);
  TarReader(const TarReader&) = delete;
  TarReader& operator=(const TarReader&) = delete;
  ~TarReader();

  // The next one's name, or nothing at the end. Throws CorruptRecord; called again, it goes on with the next header
  // that it can find.
  std::optional<std::string> next();
  // Its content, which may be left unread. Throws CorruptRecord.
  void read(std::string& bytes);
  // Where the header that was last read, or found damaged, starts.
  int64_t offset() const { return offset_; }

 private:
  bool open_at_next_header();
  void check_end();
  // Frees the archive, and leaves the stream behind what that has used.
  void close();
  std::string close_after_fault();
  std::string_view next_piece();

  std::unique_ptr<ByteStream> stream_;
  archive* archive_ = nullptr;
  // Where in the stream the archive starts.
  int64_t base_ = 0;
  int64_t offset_ = 0;
  int64_t size_ = 0;
  // A header that was found by searching, which the archive gets first.
  std::string found_;
  bool gives_found_ = false;
  // What the archive has been given of the stream's buffer.
  size_t lent_ = 0;
  bool has_run_out_ = false;
  // The stream's, which cannot pass through libarchive.
  std::exception_ptr failure_;
  bool is_new_ = true;
  // From a fault until the next good header.
  bool lost_ = false;
};

// A file as it lies in a tar archive: a header, its bytes, and padding. The name has at most 100 bytes.
std::string tar_member(const std::string& name, std::string_view bytes);

// What follows the last.
inline std::string tar_end() {
  std::string zeros(1024, '\0');
  return zeros;
}

}  // namespace gradmark
