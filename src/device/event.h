#pragma once

#include <c10/core/Event.h>

#include <memory>

#include "base/clock.h"

namespace gradmark::aten {

inline c10::Stream current_stream(c10::Device device) {
  return c10::impl::VirtualGuardImpl(device.type()).getStream(device);
}
// LibTorch hands out 32 streams of each priority in turn, so only those of different priorities are sure to differ.
inline c10::Stream new_stream(c10::Device device, bool is_urgent = false) {
  return c10::impl::VirtualGuardImpl(device.type()).getNewStream(device, is_urgent ? -1 : 0);
}

// The moment at which a stream gets to this point of its work. On the CPU that is now.
class Event {
 public:
  Event() = default;
  explicit Event(c10::Stream stream) : host_(now()) {
    if (stream.device().is_cpu()) return;
    // For CUDA, this flag means an event that keeps time.
    event_ = std::make_shared<c10::Event>(stream.device_type(), c10::EventFlag::BACKEND_DEFAULT);
    event_->record(stream);
  }

  // Makes a stream wait for it, and not the host.
  void make_stream_wait(c10::Stream stream) const { event_->block(stream); }

  // Makes the host wait for it.
  void wait() const {
    if (event_) event_->synchronize();
  }

  // Waits until both have come.
  double seconds_until(const Event& later) const {
    if (!event_) return later.host_ - host_;
    event_->synchronize();
    later.event_->synchronize();
    return event_->elapsedTime(*later.event_) / 1000;
  }

 private:
  double host_ = 0;
  std::shared_ptr<c10::Event> event_;
};

}  // namespace gradmark::aten
