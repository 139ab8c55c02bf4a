#include "data/checkpoints/folder.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/text/units.h"

namespace gradmark {
namespace {

constexpr const char* kJournalName = "gradmark-unfinished.json";

Json journal_entry(const std::string& folder, size_t ranks) { return {{"folder", folder}, {"ranks", ranks}}; }

bool is_journal_entry(const Json& entry) {
  const Json folder = entry.is_object() ? entry.value("folder", Json()) : Json();
  return folder.is_string() && is_folder_name(folder) && entry.value("ranks", Json()).is_number_unsigned() &&
         entry["ranks"] <= 1'000'000;
}

// {"value"}, or what was thrown.
Json attempt(const std::function<Json()>& work) {
  try {
    return {{"value", work()}};
  } catch (const Error& error) {
    return {{"cause", error.what()},
            {"remedy", error.remedy()},
            {"is_space", dynamic_cast<const DoesNotFit*>(&error) != nullptr}};
  }
}

Json no_answer() { return nullptr; }

}  // namespace

Json CheckpointFolder::together(const std::function<Json()>& each,
                                const std::function<Json(const Json& answers)>& first) {
  const std::string key = fmt::format("checkpoint/{}", meetings_++);
  Json outcome = attempt(each);
  if (ranks_.rank != 0) {
    ranks_.set(fmt::format("{}/{}", key, ranks_.rank), to_text(outcome, -1));
    outcome = Json::parse(ranks_.get(key));
  } else {
    Json answers = Json::array({outcome.value("value", Json())});
    for (int rank = 1; rank < ranks_.count; ++rank) {
      Json other = Json::parse(ranks_.get(fmt::format("{}/{}", key, rank)));
      answers.push_back(other.value("value", Json()));
      if (outcome.contains("value") && !other.contains("value")) outcome = std::move(other);
    }
    if (outcome.contains("value")) outcome = attempt([&] { return first(answers); });
    if (ranks_.count > 1) ranks_.set(key, to_text(outcome, -1));
  }
  if (outcome.contains("value")) return std::move(outcome["value"]);
  const Diagnostic fault{outcome["cause"], outcome["remedy"]};
  if (outcome["is_space"]) throw DoesNotFit(fault);
  throw Error(fault);
}

Json CheckpointFolder::write_journal(Json entries) const {
  if (const auto last = read_index(path_)) entries.push_back(journal_entry(last->folder, last->files.size()));
  write_stored(path_ / kJournalName, to_text(entries, -1) + "\n");
  return entries;
}

Json CheckpointFolder::leftovers() const {
  const fs::path journal = path_ / kJournalName;
  Json left = Json::array();
  if (!store_of(journal).size(journal)) return left;
  const Json entries = Json::parse(read_stored(journal, 1000), nullptr, /*allow_exceptions=*/false);
  if (!entries.is_array() || !std::ranges::all_of(entries, is_journal_entry))
    throw InputError(journal.string() + ": it is not gradmark's list of unfinished checkpoints",
                     "remove it, or name another folder");
  const auto last = read_index(path_);
  for (const Json& entry : entries) {
    if (!last || entry["folder"] != last->folder) left.push_back(entry);
  }
  return left;
}

// Each rank removes its own, since it may be on a disk of its own node.
void CheckpointFolder::remove_folders(const Json& entries) {
  const Store& store = store_of(path_);
  const auto remove_own = [&] {
    for (const Json& entry : entries) {
      const fs::path folder = path_ / entry["folder"].get<std::string>();
      for (int rank = ranks_.rank; rank < entry["ranks"]; rank += ranks_.count) {
        store.remove_unfinished(folder / shard_name(rank, entry["ranks"]));
        store.remove(folder / shard_name(rank, entry["ranks"]));
      }
      store.remove_empty_folder(folder);
    }
    return no_answer();
  };
  together(remove_own, [&](const Json& /*answers*/) {
    for (const Json& entry : entries) store.remove_empty_folder(path_ / entry["folder"].get<std::string>());
    store.remove(path_ / kJournalName);
    return no_answer();
  });
}

void CheckpointFolder::prepare(int64_t bytes) {
  const Store& store = store_of(path_);
  remove_folders(together(no_answer, [&](const Json& /*answers*/) {
    store.make_folders(path_);
    for (const char* name : {kIndexName, kJournalName}) store.remove_unfinished(path_ / name);
    // A file of that name that is not ours is refused now.
    read_index(path_);
    return leftovers();
  }));
  together(no_answer, [&](const Json& /*answers*/) {
    const std::optional<int64_t> free = store.free_space(path_);
    if (!free || *free >= bytes) return no_answer();
    throw DoesNotFit(
        fmt::format("checkpoints need {} in {}, which has {} free", format_bytes(static_cast<double>(bytes)),
                    path_.string(), format_bytes(static_cast<double>(*free))),
        "free some space, or name another folder");
  });
}

CheckpointFolder::Saved CheckpointFolder::save(int64_t step, const Json& training, std::vector<StoredPiece> pieces,
                                               const PieceSource& source, const WriteOptions& options) {
  const Json journal = together(no_answer, [&](const Json& /*answers*/) {
    return write_journal(Json::array({journal_entry(new_folder_name(step), ranks_.count)}));
  });
  const std::string folder = journal[0]["folder"];
  Saved saved{path_ / folder / shard_name(ranks_.rank, ranks_.count)};
  const auto write_own = [&] {
    store_of(path_).make_folders(path_ / folder);
    return Json(saved.shard = write_shard(saved.file, std::move(pieces), source, options));
  };
  const auto commit = [&](const Json& shards) {
    const CheckpointIndex index{folder, shards, training};
    write_stored(path_ / kIndexName, index_text(index));
    return Json(index.bytes());
  };
  try {
    saved.bytes = together(write_own, commit);
  } catch (const Error&) {
    // The index may have been replaced before the fault, so it is asked again. What stays is left to the next run.
    attempt([&] {
      remove_folders(together(no_answer, [&](const Json& /*answers*/) { return leftovers(); }));
      return no_answer();
    });
    throw;
  }
  saved.durable_at = now();
  remove_folders(Json(journal.begin() + 1, journal.end()));
  return saved;
}

void CheckpointFolder::remove_all() {
  const Store& store = store_of(path_);
  remove_folders(together(no_answer, [&](const Json& /*answers*/) {
    Json last = write_journal(Json::array());
    store.remove(path_ / kIndexName);
    return last;
  }));
  store.remove_empty_folder(path_);
}

}  // namespace gradmark
