#include "data/formats/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text/units.h"
#include "data/record.h"

namespace gradmark {
namespace {

constexpr int64_t kTarBlock = 512;

bool has_tar_magic(std::string_view block) { return block.size() >= kTarBlock && block.substr(257, 5) == "ustar"; }

}  // namespace

TarReader::TarReader(std::unique_ptr<ByteStream> file) : stream_(std::move(file)) {
  if (stream_->peek().starts_with("\x1f\x8b")) stream_ = inflate(std::move(stream_));
}

TarReader::~TarReader() { archive_read_free(archive_); }

std::string_view TarReader::next_piece() {
  if (std::exchange(gives_found_, false)) return found_;
  stream_->skip(std::exchange(lent_, 0));
  const std::string_view piece = stream_->peek();
  lent_ = piece.size();
  has_run_out_ = piece.empty();
  return piece;
}

bool TarReader::open_at_next_header() {
  found_.clear();
  if (std::exchange(is_new_, false)) {
    if (stream_->peek().empty()) return false;
  } else {
    if (!stream_->read(found_, (kTarBlock - stream_->position() % kTarBlock) % kTarBlock)) return false;
    do {
      found_.clear();
      if (!stream_->read(found_, kTarBlock)) return false;
    } while (!has_tar_magic(found_));
    gives_found_ = true;
  }
  offset_ = base_ = stream_->position() - std::ssize(found_);
  archive_ = archive_read_new();
  if (archive_ == nullptr) throw std::bad_alloc();
  archive_read_support_format_tar(archive_);
  const auto give = [](archive* /*unused*/, void* user, const void** bytes) -> la_ssize_t {
    auto& own = *static_cast<TarReader*>(user);
    try {
      const std::string_view piece = own.next_piece();
      *bytes = piece.data();
      return std::ssize(piece);
    } catch (...) {
      own.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  if (archive_read_open(archive_, this, nullptr, give, nullptr) == ARCHIVE_OK) return true;
  const bool was_lost = lost_;
  const std::string fault = close_after_fault();
  if (!was_lost) throw CorruptRecord(has_run_out_ ? fault : "it does not start with a tar header");
  return true;
}

void TarReader::close() {
  const int64_t used = base_ + archive_filter_bytes(archive_, 0) - stream_->position();
  archive_read_free(std::exchange(archive_, nullptr));
  stream_->skip(std::clamp<int64_t>(used, 0, static_cast<int64_t>(std::exchange(lent_, 0))));
}

std::string TarReader::close_after_fault() {
  const char* said = archive_error_string(archive_);
  std::string fault = fmt::format("a tar header is damaged: {}", said != nullptr ? said : "it cannot be read");
  if (has_run_out_) fault = "truncated: the file ends inside a sample";
  close();
  lost_ = true;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return fault;
}

// libarchive takes the end of the file, or any block of zeros, for the end of the archive.
void TarReader::check_end() {
  const bool has_marker = base_ + archive_filter_bytes(archive_, 0) >= offset_ + kTarBlock;
  close();
  const bool was_lost = std::exchange(lost_, true);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (was_lost) return;
  if (!has_marker) throw CorruptRecord("truncated: the file ends before the archive does");
  for (std::string_view rest; !(rest = stream_->peek()).empty(); stream_->skip(rest.size())) {
    const size_t at = rest.find_first_not_of('\0');
    if (at == std::string_view::npos) continue;
    stream_->skip(at - std::min<size_t>(at, (stream_->position() + at) % kTarBlock));
    throw CorruptRecord("zeros stand in the place of a tar header, and more follows them");
  }
}

std::optional<std::string> TarReader::next() {
  while (archive_ != nullptr || open_at_next_header()) {
    if (archive_ == nullptr) continue;
    archive_entry* entry = nullptr;
    const int code = archive_read_next_header(archive_, &entry);
    offset_ = base_ + archive_read_header_position(archive_);
    if (code == ARCHIVE_EOF) {
      check_end();
    } else if (code != ARCHIVE_OK && code != ARCHIVE_WARN) {
      const bool was_lost = lost_;
      const std::string fault = close_after_fault();
      if (!was_lost) throw CorruptRecord(fault);
    } else {
      // The warning is for a name that is not in the locale's encoding, which is then given as it is stored.
      lost_ = false;
      const char* name = archive_entry_pathname(entry);
      size_ = archive_entry_size(entry);
      if (name != nullptr && archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr)
        return name;
    }
  }
  return std::nullopt;
}

void TarReader::read(std::string& bytes) {
  if (size_ > kLargestRecord)
    throw CorruptRecord(
        fmt::format("a file of {} is above the limit of 256 MB", format_bytes(static_cast<double>(size_))));
  bytes.clear();
  bytes.reserve(std::clamp<int64_t>(size_, 0, 16 * kReadSize));
  while (std::ssize(bytes) < size_) {
    const void* piece = nullptr;
    size_t count = 0;
    la_int64_t at = 0;
    const int code = archive_read_data_block(archive_, &piece, &count, &at);
    if (code < ARCHIVE_OK) throw CorruptRecord(close_after_fault());
    if (code == ARCHIVE_EOF || at != std::ssize(bytes)) throw CorruptRecord("a file in it is stored with holes");
    bytes.append(static_cast<const char*>(piece), count);
  }
}

// By hand, since libarchive's writer cannot be linked without those of all its other formats, and their libraries.
std::string tar_member(const std::string& name, std::string_view bytes) {
  std::string stored(kTarBlock, '\0');
  const auto put = [&](size_t at, std::string_view text) { stored.replace(at, text.size(), text); };
  // The fields of POSIX's ustar header: name, mode, user, group, size, time, type, magic and version.
  put(0, std::string_view(name).substr(0, 100));
  put(100, "0000644");
  put(108, "0000000");
  put(116, "0000000");
  put(124, fmt::format("{:011o}", bytes.size()));
  put(136, "00000000000");
  put(156, "0");
  put(257, "ustar");
  put(263, "00");
  // The checksum counts itself as spaces.
  put(148, "        ");
  const auto header = as_bytes(stored);
  put(148, fmt::format("{:06o}{}", std::accumulate(header.begin(), header.end(), 0), '\0'));
  const size_t whole = kTarBlock + (bytes.size() + kTarBlock - 1) / kTarBlock * kTarBlock;
  stored.reserve(whole);
  stored += bytes;
  stored.resize(whole);
  return stored;
}

}  // namespace gradmark
