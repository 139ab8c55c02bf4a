#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/files.h"

namespace gradmark {

// One line of /proc/self/mountinfo.
struct Mount {
  // The folder of the file system that is mounted, and where it appears.
  fs::path root;
  fs::path point;
  std::string type;
  std::string source;
  // The mount's, then the file system's, with commas.
  std::string options;

  bool has_option(std::string_view option) const;
  bool is_memory() const;
  bool is_nfs() const;
  bool is_fuse() const;
  bool is_network() const;
  // Whether reads from it show in the kernel's count of bytes fetched from block devices.
  bool is_on_block_device() const;
};

std::vector<Mount> parse_mounts(std::string_view mountinfo);

// The mount that holds a file or folder.
std::optional<Mount> mount_of(const fs::path& path);

// The bytes that the NFS client has read from the server through one mount, from the text of /proc/self/mountstats.
std::optional<int64_t> nfs_bytes_read(std::string_view mountstats, const fs::path& point);

}  // namespace gradmark
