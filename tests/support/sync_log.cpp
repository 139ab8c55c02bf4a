#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>

// Preloaded by tests: each finished fsync(), fdatasync() and rename() adds a line to the file $SYNC_LOG.
namespace {

void note(const std::string& line) {
  const char* log = std::getenv("SYNC_LOG");
  const int fd = log != nullptr ? ::open(log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
  if (fd >= 0 && ::write(fd, line.data(), line.size()) < 0) std::abort();
  ::close(fd);
}

int noted_sync(const char* name, int fd) {
  const int outcome = reinterpret_cast<int (*)(int)>(::dlsym(RTLD_NEXT, name))(fd);
  std::array<char, 4096> path{};
  if (outcome == 0 && ::readlink(("/proc/self/fd/" + std::to_string(fd)).c_str(), path.data(), path.size() - 1) > 0)
    note("sync " + std::string(path.data()) + "\n");
  return outcome;
}

}  // namespace

extern "C" int noted_fsync(int fd) __asm__("fsync");
extern "C" int noted_fdatasync(int fd) __asm__("fdatasync");
extern "C" int noted_rename(const char* from, const char* to) __asm__("rename");

int noted_fsync(int fd) { return noted_sync("fsync", fd); }
int noted_fdatasync(int fd) { return noted_sync("fdatasync", fd); }

int noted_rename(const char* from, const char* to) {
  const int outcome = reinterpret_cast<int (*)(const char*, const char*)>(::dlsym(RTLD_NEXT, "rename"))(from, to);
  if (outcome == 0) note("rename " + std::string(to) + "\n");
  return outcome;
}
