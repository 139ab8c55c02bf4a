#include "cluster/addresses.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace gradmark {

std::vector<std::string> own_addresses(const std::optional<std::string>& interface) {
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) throw Error("cannot list the network interfaces: " + errno_text(errno));
  std::vector<std::string> addresses;
  std::vector<std::string> names;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET || (entry->ifa_flags & IFF_UP) == 0)
      continue;
    names.emplace_back(entry->ifa_name);
    std::array<char, INET_ADDRSTRLEN> text{};
    ::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr, text.data(), text.size());
    if (!interface || interface == names.back()) addresses.emplace_back(text.data());
  }
  ::freeifaddrs(list);
  if (interface && addresses.empty()) {
    throw InputError(fmt::format("--interface: this machine has no '{}' that is up with an IPv4 address", *interface),
                     "choose from " + join(names, ", "));
  }
  std::ranges::stable_partition(addresses, [](const std::string& address) { return !address.starts_with("127."); });
  return addresses;
}

}  // namespace gradmark
