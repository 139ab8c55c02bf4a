#include "machine/mounts.h"

#include <algorithm>
#include <initializer_list>

#include "base/contains.h"
#include "base/io/pseudo_files.h"
#include "base/text/text.h"

namespace gradmark {
namespace {

// The kernel writes a space in a path as \040.
std::string unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 3 < text.size()) {
      plain += static_cast<char>((text[i + 1] - '0') * 64 + (text[i + 2] - '0') * 8 + (text[i + 3] - '0'));
      i += 3;
    } else {
      plain += text[i];
    }
  }
  return plain;
}

}  // namespace

bool Mount::has_option(std::string_view option) const { return contains(split(options, ','), option); }

bool Mount::is_memory() const { return contains({"tmpfs", "ramfs", "devtmpfs", "rootfs"}, type); }

bool Mount::is_nfs() const { return contains({"nfs", "nfs4"}, type); }

bool Mount::is_fuse() const { return type == "fuse" || type == "fuseblk" || type.starts_with("fuse."); }

bool Mount::is_network() const {
  // These give no type of their own.
  if (type == "fuse" && contains({"mountpoint-s3", "blobfuse2"}, source)) return true;
  return is_nfs() || contains({"cifs", "smb3", "lustre", "gpfs", "beegfs", "ceph", "wekafs", "panfs", "9p", "virtiofs",
                               "afs", "fuse.glusterfs", "fuse.sshfs", "fuse.s3fs", "fuse.gcsfuse", "fuse.juicefs",
                               "fuse.rclone", "fuse.ceph-fuse", "fuse.daos"},
                              type);
}

bool Mount::is_on_block_device() const {
  return contains({"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "vfat", "exfat", "ntfs3", "overlay"}, type);
}

std::vector<Mount> parse_mounts(std::string_view mountinfo) {
  std::vector<Mount> mounts;
  for (const std::string& line : split(mountinfo, '\n')) {
    // id parent device root point options [tags...] - type source options
    const std::vector<std::string> fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 4) continue;
    Mount mount{unescape(fields[3]), unescape(fields[4]), dash[1], unescape(dash[2]), fields[5]};
    for (const std::string& option : split(dash[3], ',')) {
      if (!mount.has_option(option)) mount.options += "," + option;
    }
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

std::optional<Mount> mount_of(const fs::path& path) {
  std::error_code ignored;
  const fs::path real = fs::canonical(path, ignored);
  std::optional<Mount> found;
  for (const Mount& mount : parse_mounts(read_pseudo_file("/proc/self/mountinfo").value_or(""))) {
    const bool holds = std::ranges::mismatch(mount.point, real).in1 == mount.point.end();
    // Of two mounts on one point, the later hides the earlier.
    if (holds && (!found || mount.point.native().size() >= found->point.native().size())) found = mount;
  }
  return found;
}

std::optional<int64_t> nfs_bytes_read(std::string_view mountstats, const fs::path& point) {
  bool inside = false;
  for (const std::string& line : split(mountstats, '\n')) {
    const std::vector<std::string> words = split_words(line);
    if (words.size() < 6) continue;
    // device SOURCE mounted on POINT with fstype TYPE
    if (words[0] == "device") inside = unescape(words[4]) == point.native();
    // bytes: read written direct-read direct-written server-read server-written ...
    if (inside && words[0] == "bytes:") return parse_number<int64_t>(words[5]);
  }
  return std::nullopt;
}

}  // namespace gradmark
