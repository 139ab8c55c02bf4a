#include "data/storage/store.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace gradmark {

bool is_object_url(const fs::path& path) { return lower_case(std::string_view(path.native()).substr(0, 5)) == "s3://"; }

const Store& store_of(const fs::path& path) { return is_object_url(path) ? s3_store() : local_store(); }

std::string read_stored(const fs::path& file, int64_t limit) {
  const std::unique_ptr<ByteStream> stream = open_file(file);
  if (const int64_t size = stream->size().value_or(0); size > limit) {
    throw InputError(fmt::format("{} is {}, above the limit of {} for such a file", file.string(),
                                 format_bytes(static_cast<double>(size)), format_bytes(static_cast<double>(limit))),
                     "check that it is the right file");
  }
  std::string bytes;
  stream->read(bytes, limit);
  return bytes;
}

void write_stored(const fs::path& file, std::string_view bytes) {
  const std::unique_ptr<FileWriter> writer = create_file(file, {.expected_bytes = std::ssize(bytes)});
  writer->write(bytes);
  writer->commit();
}

bool is_hidden_name(const std::string& name) {
  return name.starts_with('.') || name == "lost+found" || name == "__MACOSX";
}

}  // namespace gradmark
