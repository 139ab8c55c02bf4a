#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>

// Preloaded by tests: read() on files under $SLOW_READ_FOLDER gives $SLOW_READ_RATE bytes a second in all.
// While the file $SLOW_READ_STALL exists, it does not return.
namespace {

bool is_slowed(int fd, const char* folder) {
  std::array<char, 4096> target{};
  return ::readlink(("/proc/self/fd/" + std::to_string(fd)).c_str(), target.data(), target.size() - 1) > 0 &&
         std::string_view(target.data()).starts_with(folder);
}

}  // namespace

extern "C" ssize_t slow_read(int fd, void* buffer, size_t count) __asm__("read");

ssize_t slow_read(int fd, void* buffer, size_t count) {
  static const auto real = reinterpret_cast<ssize_t (*)(int, void*, size_t)>(::dlsym(RTLD_NEXT, "read"));
  const ssize_t got = real(fd, buffer, count);
  if (got < 0) return got;
  const char* folder = std::getenv("SLOW_READ_FOLDER");
  const char* rate = std::getenv("SLOW_READ_RATE");
  const char* stall = std::getenv("SLOW_READ_STALL");
  while (folder != nullptr && stall != nullptr && ::access(stall, F_OK) == 0 && is_slowed(fd, folder))
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  if (got > 0 && folder != nullptr && rate != nullptr && is_slowed(fd, folder)) {
    static std::mutex device;
    const std::scoped_lock busy(device);
    std::this_thread::sleep_for(std::chrono::duration<double>(static_cast<double>(got) / std::stod(rate)));
  }
  return got;
}
