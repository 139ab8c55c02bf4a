#pragma once

#include "base/io/files.h"
#include "models/model.h"

namespace gradmark {

// The model that a Hugging Face config.json describes, from the file or the folder that holds it. Throws InputError.
Model read_config(std::string name, const fs::path& path);

}  // namespace gradmark
