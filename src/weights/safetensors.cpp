#include "weights/safetensors.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/io/atomic_file.h"
#include "base/json/json.h"
#include "base/json/size.h"

namespace gradmark {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kLargestHeader = 16'000'000;
// A tensor takes about ten.
constexpr int64_t kMostHeaderValues = 1'000'000;

}  // namespace

SafetensorsFile::SafetensorsFile(const fs::path& path) : path_(path), file_(open_for_reading(path)) {
  try {
    read_header();
  } catch (const nlohmann::json::exception&) {
    refuse("its header is not the JSON of a safetensors file");
  }
}

void SafetensorsFile::read_header() {
  const int64_t size = size_of(file_);
  if (size < 8) refuse("it is too short to be a safetensors file");
  uint64_t length = 0;
  std::memcpy(&length, read(0, 8).data(), 8);
  if (as_text(read(0, 8)) == "version ") {
    throw InputError(path_.string() + ": it is a Git LFS pointer, and not the weights",
                     "fetch them with `git lfs pull`");
  }
  if (length > kLargestHeader) refuse("it does not start with a safetensors header of at most 16 MB");
  const auto start = static_cast<int64_t>(8 + length);
  const std::vector<uint8_t> text = read(8, start - 8);
  if (const auto excess = json_excess(as_text(text), 4, kMostHeaderValues)) refuse("its header " + *excess);
  const auto header = nlohmann::json::parse(text);
  for (const auto& [name, value] : header.get_ref<const nlohmann::json::object_t&>()) {
    if (name == "__metadata__") continue;
    for (const char* key : {"data_offsets", "shape"}) {
      if (!std::ranges::all_of(value.at(key), &nlohmann::json::is_number_integer))
        refuse(fmt::format("the {} of {} must be whole numbers", key, name));
    }
    const auto [begin, end] = value.at("data_offsets").get<std::array<int64_t, 2>>();
    if (begin < 0 || end < begin || end > size - start) refuse(fmt::format("{} lies beyond the end of the file", name));
    const Entry entry{value.at("dtype"), value.at("shape"), start + begin, end - begin};
    double needed = size_of(entry.floating_type().value_or(DType::kUint8));
    for (const int64_t extent : entry.shape) needed *= extent < 0 ? NAN : static_cast<double>(extent);
    if (entry.floating_type() && needed != static_cast<double>(entry.bytes)) {
      refuse(
          fmt::format("{} has {} bytes, which is not {} of {}", name, entry.bytes, to_string(entry.shape), entry.type));
    }
    entries_.emplace(name, entry);
  }
}

std::vector<uint8_t> SafetensorsFile::bytes(const std::string& name) const {
  const Entry& entry = entries_.at(name);
  return read(entry.offset, entry.bytes);
}

HostTensor SafetensorsFile::tensor(const std::string& name) const {
  const Entry& entry = entries_.at(name);
  const auto type = entry.floating_type();
  if (!type) refuse(fmt::format("{} holds {}, not floating-point numbers", name, entry.type));
  return {*type, bytes(name)};
}

std::optional<DType> SafetensorsFile::Entry::floating_type() const {
  for (const auto& [name, known] :
       {std::pair{"F64", DType::kFp64}, {"F32", DType::kFp32}, {"F16", DType::kFp16}, {"BF16", DType::kBf16}}) {
    if (type == name) return known;
  }
  return std::nullopt;
}

std::vector<uint8_t> SafetensorsFile::read(int64_t offset, int64_t count) const {
  std::vector<uint8_t> bytes(count);
  for (int64_t done = 0; done < count;) {
    const ssize_t got = ::pread(file_.get(), &bytes[done], count - done, offset + done);
    if (got <= 0) refuse(got == 0 ? "it is cut short" : errno_text(errno));
    done += got;
  }
  return bytes;
}

void SafetensorsFile::refuse(const std::string& cause) const {
  throw InputError(fmt::format("{}: {}", path_.string(), cause),
                   "download it again, or convert a .pth file with safetensors.torch.save_file");
}

void save_safetensors(const fs::path& path, const std::vector<Parameter>& parameters,
                      const std::function<std::vector<float>(const Parameter&)>& values) {
  Json header = Json::object();
  for (int64_t offset = 0; const Parameter& parameter : parameters) {
    const int64_t end = offset + 4 * element_count(parameter.shape);
    header[parameter.name] = {{"dtype", "F32"}, {"shape", parameter.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = to_text(header, -1);
  text.append(7 - (text.size() + 7) % 8, ' ');
  const uint64_t length = text.size();
  AtomicFile file(path);
  file.write({reinterpret_cast<const char*>(&length), sizeof(length)});
  file.write(text);
  for (const Parameter& parameter : parameters) {
    const std::vector<float> numbers = values(parameter);
    file.write({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float)});
  }
  file.commit();
}

}  // namespace gradmark
