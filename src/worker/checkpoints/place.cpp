#include "worker/checkpoints/place.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/verdicts/storage_evidence.h"
#include "base/clock.h"
#include "data/pipeline/page_cache.h"

namespace gradmark {
namespace {

std::optional<Mount> mount_for(const fs::path& path) {
  if (is_object_url(path)) return std::nullopt;
  std::error_code ignored;
  fs::path existing = fs::absolute(path);
  while (!fs::exists(existing, ignored) && existing.has_relative_path()) existing = existing.parent_path();
  return mount_of(existing);
}

CheckpointRanks ranks_through(SupervisorChannel& channel, const ResolvedCase& resolved) {
  // A case may have two places, and they share one table.
  static int places = 0;
  const std::string prefix = fmt::format("{}/", places++);
  return {resolved.placement.rank, resolved.settings.ranks.value_or(1),
          [&channel, prefix](const std::string& key, const std::string& value) { channel.set(prefix + key, value); },
          [&channel, prefix](const std::string& key) { return channel.get(prefix + key); }};
}

}  // namespace

CheckpointPlace::CheckpointPlace(fs::path path, const ResolvedCase& resolved, SupervisorChannel& channel)
    : path_(std::move(path)),
      resolved_(&resolved),
      mount_(mount_for(path_)),
      folder_(path_, ranks_through(channel, resolved)) {}

void CheckpointPlace::describe(CheckpointFacts& facts) const {
  facts.path = is_object_url(path_) ? path_.string() : fs::absolute(path_).string();
  if (is_object_url(path_)) facts.file_system = "s3";
  if (mount_) facts.file_system = mount_->type;
}

int64_t CheckpointPlace::share_here(int64_t bytes) const {
  const bool is_own_disk = mount_ && mount_->is_on_block_device();
  return is_own_disk ? bytes / resolved_->settings.ranks.value_or(1) * resolved_->placement.host.count : bytes;
}

CheckpointPlace::Reading CheckpointPlace::read_cold(const std::vector<fs::path>& files, int64_t bytes,
                                                    const std::function<void()>& read) {
  const auto fetched_so_far = [&] { return mount_ ? bytes_fetched(*mount_) : std::nullopt; };
  const auto evict_own = [&] {
    for (const fs::path& file : files) store_of(file).evict(file, /*flushes=*/true);
    return Json();
  };
  folder_.together(evict_own, [](const Json& /*answers*/) { return Json(); });
  const auto read_own = [&] {
    const std::optional<int64_t> before = fetched_so_far();
    const double start = now();
    read();
    const double seconds = now() - start;
    const std::optional<int64_t> after = fetched_so_far();
    // The NFS client counts for its whole machine.
    const int64_t counted_by = mount_ && mount_->is_nfs() ? resolved_->placement.host.count : 1;
    return Json{seconds, before && after ? Json((*after - *before) / counted_by) : Json()};
  };
  const Json totals = folder_.together(read_own, [](const Json& answers) {
    double seconds = 0;
    std::optional<int64_t> fetched = 0;
    for (const Json& own : answers) {
      seconds = std::max(seconds, own[0].get<double>());
      fetched = fetched && own[1].is_number() ? std::optional(*fetched + own[1].get<int64_t>()) : std::nullopt;
    }
    return Json{seconds, fetched};
  });
  Reading reading{totals[0], ColdProof::kNone, totals[1].get<std::optional<int64_t>>()};
  if (is_object_url(path_)) reading.proof = ColdProof::kClient;
  if (mount_ && static_cast<double>(reading.fetched.value_or(0)) >= kLeastFetchedShare * static_cast<double>(bytes))
    reading.proof = mount_->is_network() ? ColdProof::kClient : ColdProof::kDevice;
  return reading;
}

void CheckpointPlace::remark_on(const Reading& reading, Remarks& remarks) const {
  const std::string type = mount_ ? mount_->type : "this file system";
  if (reading.proof == ColdProof::kClient) {
    remarks.notes.emplace_back(
        "every byte that was read back came from the server, which may have had it in its own cache");
  } else if (reading.proof == ColdProof::kNone) {
    remarks.warnings.push_back(
        {fmt::format(
             "the checkpoint was evicted from the page cache, but {} does not show that it was then fetched, so "
             "its reads are not proven cold{}",
             type, mount_ && mount_->is_fuse() ? "; the program behind it may keep a cache too" : ""),
         "write more than the machine's memory holds"});
  }
}

}  // namespace gradmark
