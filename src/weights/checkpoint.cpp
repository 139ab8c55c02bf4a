#include "weights/checkpoint.h"

#include <fmt/format.h>

#include <set>

#include "base/contains.h"
#include "base/error.h"
#include "base/json/json_file.h"

namespace gradmark {
namespace {

constexpr const char* kFetchAgain = "download the model again";

// By the name alone, since the files of Hugging Face's cache are links to another folder.
bool stays_in_folder(const fs::path& name) {
  return name.is_relative() && std::ranges::none_of(name, [](const fs::path& part) { return part == ".."; });
}

}  // namespace

Checkpoint::Checkpoint(const fs::path& path) {
  std::error_code ignored;
  const std::optional<fs::path> file = fs::is_directory(path, ignored) ? checkpoint_in(path) : path;
  if (!file)
    throw InputError(path.string() + " has no model.safetensors, and no index of shards", "name the file itself");
  if (file->extension() == ".json") {
    read_index(*file);
    return;
  }
  const auto& only = files_[*file] = std::make_unique<SafetensorsFile>(*file);
  for (const auto& [name, entry] : only->entries()) tensors_[name] = only.get();
}

void Checkpoint::read_index(const fs::path& index) {
  const auto refusal = [&](const std::string& cause) {
    return InputError(fmt::format("{}: {}", index.string(), cause), kFetchAgain);
  };
  const nlohmann::json json = read_json_object(index, 1'000'000, kFetchAgain);
  if (!json.contains("weight_map") || !json["weight_map"].is_object()) throw refusal("it has no weight_map");
  for (const auto& [name, value] : json["weight_map"].get_ref<const nlohmann::json::object_t&>()) {
    if (!value.is_string()) throw refusal(fmt::format("it gives no file name for {}", name));
    const std::string shard = value;
    if (!stays_in_folder(shard))
      throw refusal(fmt::format("it puts {} in {}, which is outside its folder", name, shard));
    const fs::path path = (index.parent_path() / shard).lexically_normal();
    std::unique_ptr<SafetensorsFile>& file = files_[path];
    std::error_code ignored;
    if (!file && !fs::exists(path, ignored)) throw refusal(fmt::format("its shard {} is missing", shard));
    if (!file) file = std::make_unique<SafetensorsFile>(path);
    if (!file->entries().contains(name))
      throw refusal(fmt::format("it puts {} in {}, which does not hold it", name, shard));
    tensors_[name] = file.get();
  }
}

std::vector<fs::path> Checkpoint::files() const {
  std::vector<fs::path> paths;
  paths.reserve(files_.size());
  for (const auto& entry : files_) paths.push_back(entry.first);
  return paths;
}

std::optional<fs::path> checkpoint_in(const fs::path& folder) {
  std::error_code ignored;
  // In transformers' order. A link to nothing counts, so that it is reported.
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (fs::exists(fs::symlink_status(folder / name, ignored))) return folder / name;
  }
  std::set<std::string> others;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with("pytorch_model") ||
        contains({".safetensors", ".gguf", ".pth", ".h5", ".msgpack"}, entry.path().extension().string()))
      others.insert(name);
  }
  if (others.empty()) return std::nullopt;
  throw InputError(fmt::format("{} has {}, but neither model.safetensors nor model.safetensors.index.json",
                               folder.string(), *others.begin()),
                   "download one of those; or for random weights, copy config.json to a folder of its own");
}

}  // namespace gradmark
