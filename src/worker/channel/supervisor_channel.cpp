#include "worker/channel/supervisor_channel.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/clock.h"
#include "cluster/frames.h"
#include "data/storage/storage_wait.h"

namespace gradmark {

SupervisorChannel::SupervisorChannel() : out_(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) {
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  std::thread([this] { listen(); }).detach();
}

void SupervisorChannel::listen() {
  FrameReader reader;
  std::array<char, 16384> buffer{};
  for (double last_beat = 0;;) {
    if (now() - last_beat >= 0.4) {
      send(msg::Beat());
      if (const auto wait = StorageWait::longest(); wait && wait->seconds >= 1)
        send(msg::Stalled{wait->file, wait->seconds});
      last_beat = now();
    }
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (::poll(&input, 1, 500) <= 0) continue;
    const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count <= 0) ::_exit(1);
    reader.feed({buffer.data(), static_cast<size_t>(count)});
    while (const auto message = reader.next(kLargestMessage)) {
      const std::scoped_lock lock(mutex_);
      if (const auto order = msg::decode_as<msg::Assign>(*message)) assignment_ = order->assignment;
      if (const auto entry = msg::decode_as<msg::Value>(*message)) values_[entry->key] = entry->value;
      changed_.notify_all();
    }
  }
}

Assignment SupervisorChannel::assignment() {
  std::unique_lock lock(mutex_);
  while (!assignment_) changed_.wait(lock);
  rank_ = assignment_->placement.rank;
  is_first_worker_ = assignment_->placement.worker_index() == 0;
  ranks_ = assignment_->settings.ranks.value_or(1);
  return *assignment_;
}

void SupervisorChannel::send(const msg::Message& message) {
  const std::string frame = encode_frame(encode(message));
  const std::scoped_lock lock(sending_);
  if (!write_all(out_.get(), frame)) ::_exit(1);
}

void SupervisorChannel::progress(const std::string& phase, std::optional<double> share, std::optional<double> rate) {
  if (!is_first_worker_ || (phase == phase_ && now() - last_progress_ < 0.25)) return;
  phase_ = phase;
  last_progress_ = now();
  send(msg::Progress{phase, share, rate});
}

void SupervisorChannel::set(const std::string& key, const std::string& value) { send(msg::Set{key, value}); }

std::optional<std::string> SupervisorChannel::peek(const std::string& key) {
  std::unique_lock lock(mutex_);
  if (values_.contains(key)) return values_[key];
  const bool first_time = asked_.insert(key).second;
  lock.unlock();
  if (first_time) send(msg::Get{key});
  return std::nullopt;
}

std::string SupervisorChannel::get(const std::string& key) {
  peek(key);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return values_.contains(key); });
  return values_[key];
}

// Through rank 0, so that the number of messages grows only with the number of ranks.
std::vector<std::string> SupervisorChannel::gather(const std::string& value) {
  if (ranks_ == 1) return {value};
  const std::string key = fmt::format("gather/{}", gatherings_++);
  if (rank_ != 0) {
    set(fmt::format("{}/{}", key, rank_), value);
  } else {
    std::vector values{value};
    for (int rank = 1; rank < ranks_; ++rank) values.push_back(get(fmt::format("{}/{}", key, rank)));
    set(key, to_text(values, -1));
  }
  return Json::parse(get(key));
}

}  // namespace gradmark
