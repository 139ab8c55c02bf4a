#pragma once

#include <map>
#include <memory>

#include "weights/safetensors.h"

namespace gradmark {

// The tensors of one safetensors file, or of the shards that an index names.
class Checkpoint {
 public:
  // A file, an index, or a Hugging Face folder with either. It reads only the headers. Throws InputError.
  explicit Checkpoint(const fs::path& path);

  // By each tensor's name, its file.
  const std::map<std::string, const SafetensorsFile*>& tensors() const { return tensors_; }
  std::vector<fs::path> files() const;

 private:
  void read_index(const fs::path& index);

  std::map<fs::path, std::unique_ptr<SafetensorsFile>> files_;
  std::map<std::string, const SafetensorsFile*> tensors_;
};

// A folder's model.safetensors or its index; nothing if it has no weights at all. Throws InputError if it has others.
std::optional<fs::path> checkpoint_in(const fs::path& folder);

}  // namespace gradmark
