#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/io/files.h"
#include "graph/graph.h"
#include "tensor/host_tensor.h"

namespace gradmark {

// A safetensors file: an 8-byte length, a JSON header of that length, then the tensors' bytes.
class SafetensorsFile {
 public:
  struct Entry {
    std::string type;
    Shape shape;
    int64_t offset = 0;
    int64_t bytes = 0;

    // Tensors of other types may be in a file as long as nothing asks for them.
    std::optional<DType> floating_type() const;
  };

  // Reads and checks the header. Throws InputError.
  explicit SafetensorsFile(const fs::path& path);

  const std::map<std::string, Entry>& entries() const { return entries_; }
  std::vector<uint8_t> bytes(const std::string& name) const;
  // A floating-point one.
  HostTensor tensor(const std::string& name) const;

 private:
  void read_header();
  std::vector<uint8_t> read(int64_t offset, int64_t count) const;
  [[noreturn]] void refuse(const std::string& cause) const;

  fs::path path_;
  Descriptor file_;
  std::map<std::string, Entry> entries_;
};

// Writes the parameters in fp32, atomically. `values` is asked for each in turn.
void save_safetensors(const fs::path& path, const std::vector<Parameter>& parameters,
                      const std::function<std::vector<float>(const Parameter&)>& values);

}  // namespace gradmark
