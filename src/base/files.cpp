#include "base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <random>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace gradmark {
namespace {

constexpr std::string_view kUnfinished = ".unfinished";

bool read_to_end(int fd, std::string& text) {
  std::array<char, 16384> buffer{};
  while (true) {
    const ssize_t count = ::read(fd, buffer.data(), buffer.size());
    if (count == 0) return true;
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) text.append(buffer.data(), count);
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

Descriptor open_for_reading(const fs::path& file) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Descriptor opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!opened || ::fstat(opened.get(), &status) != 0) {
    throw InputError(fmt::format("cannot read {}: {}", file.string(), errno_text(errno)),
                     "check the path, and that your user may read it");
  }
  if (!S_ISREG(status.st_mode)) {
    throw InputError(fmt::format("cannot read {}: it is not a regular file", file.string()), "give the path of a file");
  }
  ::fcntl(opened.get(), F_SETFL, 0);
  return opened;
}

int64_t size_of(const Descriptor& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) throw Error("cannot find a file's size: " + errno_text(errno));
  return status.st_size;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno == EAGAIN) {
      // Whoever shares a pipe or a terminal with us may have made it non-blocking.
      pollfd output{.fd = fd, .events = POLLOUT};
      ::poll(&output, 1, -1);
    } else if (count < 0 && errno != EINTR) {
      return false;
    }
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

std::string read_file(const fs::path& file, int64_t limit) {
  const Descriptor opened = open_for_reading(file);
  if (const int64_t size = size_of(opened); size > limit) {
    throw InputError(fmt::format("{} is {}, above the limit of {} for such a file", file.string(),
                                 format_bytes(static_cast<double>(size)), format_bytes(static_cast<double>(limit))),
                     "check that it is the right file");
  }
  std::string text;
  if (!read_to_end(opened.get(), text)) {
    throw InputError(fmt::format("cannot read {}: {}", file.string(), errno_text(errno)));
  }
  return text;
}

std::optional<std::string> read_pseudo_file(const fs::path& file) {
  const Descriptor opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  if (!opened || !read_to_end(opened.get(), text)) return std::nullopt;
  return std::string(trim(text));
}

std::optional<int64_t> number_in(const fs::path& file) {
  return parse_number<int64_t>(read_pseudo_file(file).value_or(""));
}

std::optional<std::string> value_of(std::string_view text, std::string_view key) {
  for (const std::string& line : split(text, '\n')) {
    if (line.size() <= key.size() || !line.starts_with(key)) continue;
    std::string_view rest = std::string_view(line).substr(key.size());
    if (rest[0] != ':' && rest[0] != ' ' && rest[0] != '\t') continue;
    rest = trim(rest);
    return std::string(rest.starts_with(':') ? trim(rest.substr(1)) : rest);
  }
  return std::nullopt;
}

std::optional<int64_t> number_of(std::string_view text, std::string_view key) {
  const std::vector<std::string> words = split_words(value_of(text, key).value_or(""));
  return words.empty() ? std::nullopt : parse_number<int64_t>(words[0]);
}

AtomicFile::AtomicFile(fs::path target) : target_(std::move(target)) {
  // Renaming would put a plain file in the place of a device, a pipe or a link, such as /dev/stdout.
  std::error_code error;
  if (fs::is_other(target_, error)) {
    file_ = Descriptor(::open(target_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!file_) fail();
    return;
  }
  if (fs::is_symlink(target_, error)) {
    if (fs::path linked = fs::canonical(target_, error); !error) target_ = std::move(linked);
  }
  // Not the process id: containers that share a volume repeat those.
  temporary_ = target_.parent_path() /
               fmt::format(".{}.{:08x}{}", target_.filename().string(), std::random_device()(), kUnfinished);
  file_ = Descriptor(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file_) fail();
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) fail();
}

void AtomicFile::commit(bool flush) {
  if (temporary_.empty()) return;
  if (flush && ::fsync(file_.get()) != 0 && errno != EINVAL && errno != ENOSYS) fail();
  file_ = Descriptor();
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
}

bool AtomicFile::is_leftover(const fs::path& file) {
  const std::string name = file.filename().string();
  return name.starts_with('.') && name.ends_with(kUnfinished);
}

void AtomicFile::fail() const {
  const int code = errno;
  const char* remedy = "choose a folder that your user may write to";
  if (code == ENOSPC || code == EDQUOT) remedy = "free some space, or choose another folder";
  if (code == EFBIG) remedy = "raise `ulimit -f`";
  throw Error(fmt::format("cannot write {}: {}", target_.string(), errno_text(code)), remedy);
}

void write_atomically(const fs::path& file, std::string_view bytes) {
  AtomicFile output(file);
  output.write(bytes);
  output.commit();
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

}  // namespace gradmark
