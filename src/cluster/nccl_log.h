#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gradmark {

// Such as "nccl over NET/IB, P2P", from the lines of NCCL's log that tell how each channel is connected.
std::string nccl_transport(std::string_view log);

// Advice, if that text shows NCCL using plain TCP.
std::optional<std::string> tcp_fallback_warning(std::string_view transport);

}  // namespace gradmark
