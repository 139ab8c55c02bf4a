#pragma once

#include "base/io/files.h"
#include "models/model.h"

namespace gradmark {

// Whether a case's model is a folder, or an id such as "Qwen/Qwen3-8B". It reads no file.
bool is_model_folder(std::string_view model);

// The folder itself, or else that id's snapshot in the local Hugging Face cache. Nothing is downloaded. Both throw
// InputError.
fs::path find_model_folder(const std::string& name);
Model folder_model(const std::string& name);

}  // namespace gradmark
