#include "models/hugging_face/folder.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "models/hugging_face/config.h"

namespace gradmark {
namespace {

// Where huggingface_hub keeps it.
fs::path hub_cache() {
  for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (const auto folder = environment_variable(name)) return *folder;
  }
  const std::string caches =
      environment_variable("XDG_CACHE_HOME").value_or(environment_variable("HOME").value_or("") + "/.cache");
  return fs::path(environment_variable("HF_HOME").value_or(caches + "/huggingface")) / "hub";
}

}  // namespace

bool is_model_folder(std::string_view model) {
  return model.find('/') != std::string_view::npos && !lower_case(model).ends_with(".onnx");
}

fs::path find_model_folder(const std::string& name) {
  std::error_code ignored;
  const bool is_there = fs::is_directory(name, ignored);
  const fs::path cached = is_there ? fs::path(name) : hub_cache() / ("models--" + replace_all(name, "/", "--"));
  if (fs::exists(cached / "refs" / "main", ignored))
    return cached / "snapshots" / trim(read_file(cached / "refs" / "main", 1000));
  if (is_there) return name;
  if (fs::exists(name, ignored))
    throw InputError(name + " is a file, not a model", "give the folder that holds config.json and the weights");
  if (name.starts_with('.') || name.starts_with('/') || split(name, '/').size() != 2)
    throw InputError("there is no folder " + name,
                     "give one that holds a config.json, or a name from `gradmark models`");
  throw InputError(fmt::format("{} is neither a folder nor a model in {}", name, hub_cache().string()),
                   fmt::format("gradmark downloads nothing, so fetch it with `hf download {}`", shell_quoted(name)));
}

Model folder_model(const std::string& name) {
  const fs::path folder = find_model_folder(name);
  std::error_code ignored;
  if (!fs::exists(folder / "config.json", ignored)) {
    throw InputError(folder.string() + " has no config.json",
                     fs::exists(folder / "adapter_config.json", ignored)
                         ? "it holds only an adapter, so give its base model's folder and --lora RANK"
                         : "give the folder of a Hugging Face model");
  }
  Model model = read_config(name, folder);
  model.folder = folder.string();
  return model;
}

}  // namespace gradmark
