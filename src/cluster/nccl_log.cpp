#include "cluster/nccl_log.h"

#include <set>

#include "base/text.h"

namespace gradmark {

std::string nccl_transport(std::string_view log) {
  std::set<std::string> links;
  for (const std::string& line : split(log, '\n')) {
    // "... Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM", "... [send] via NET/IB/0/GDRDMA"
    const size_t via = line.find(" via ");
    if (via == std::string::npos || line.find("Channel") == std::string::npos) continue;
    const std::vector<std::string> parts = split(trim(line.substr(via + 5)), '/');
    links.insert(parts[0] == "NET" && parts.size() > 1 ? "NET/" + parts[1] : parts[0]);
  }
  return links.empty() ? "nccl" : "nccl over " + join({links.begin(), links.end()}, ", ");
}

std::optional<std::string> tcp_fallback_warning(std::string_view transport) {
  if (transport.find("NET/Socket") == std::string_view::npos) return std::nullopt;
  return "NCCL fell back to TCP sockets; if these nodes have InfiniBand or RoCE, give the pods the RDMA device and "
         "check NCCL_IB_HCA";
}

}  // namespace gradmark
