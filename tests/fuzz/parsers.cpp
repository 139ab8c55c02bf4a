#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "cluster/frames.h"
#include "cluster/launchers.h"
#include "compat/lambda/config.h"
#include "compat/logs/import.h"
#include "compat/nvidia/nvidia.h"
#include "compat/tf/tf.h"
#include "data/augment.h"
#include "data/example.h"
#include "data/labels.h"
#include "data/readers.h"
#include "data/tfrecord.h"
#include "graph/safetensors.h"

// Every parser that we wrote, for libFuzzer. The first byte chooses one. Only our own errors may come out.
namespace gradmark {
namespace {

void read_records(DataFormat format, std::string_view bytes, std::string_view labels = {}) {
  const DataSet set{.format = format, .files = {{"images-idx3-ubyte"}}};
  const auto reader =
      open_records(set, 0, [&](const fs::path& path) { return open_memory(path == set.path_of(0) ? bytes : labels); });
  std::array<uint8_t, size_t{3} * 8 * 8> rgb{};
  for (uint64_t count = 0; count < 64; ++count) {
    try {
      Record record;
      if (!reader->next(record)) return;
      // Large images are legal, and only slow the search.
      if (const Size size = Decoder().open(record); int64_t{size.width} * size.height > 1 << 18) continue;
      Augmenter(8).for_training(record, {count}, rgb.data());
    } catch (const Damage&) {
      continue;
    }
  }
}

fs::path as_file(std::string_view bytes) {
  static const Descriptor file(::memfd_create("fuzz", 0));
  if (::ftruncate(file.get(), 0) != 0 || ::pwrite(file.get(), bytes.data(), bytes.size(), 0) < 0) std::abort();
  return "/proc/self/fd/" + std::to_string(file.get());
}

void parse(int which, std::string_view bytes) {
  switch (which) {
    case 0: return read_records(DataFormat::kTfRecord, bytes);
    // Framed here, since the search would never guess a checksum.
    case 1: return read_records(DataFormat::kTfRecord, frame_record(bytes));
    case 2: return read_records(DataFormat::kImages, bytes);
    case 3:
      return read_records(DataFormat::kIdx, bytes.substr(std::min<size_t>(16, bytes.size())), bytes.substr(0, 16));
    case 4: return read_records(DataFormat::kCifar, bytes);
    case 5: {
      const SafetensorsFile file(as_file(bytes));
      for (const auto& [name, entry] : file.entries()) file.floats(name);
      return;
    }
    case 6: read_label_list(as_file(bytes), {"a.JPEG", "b.JPEG"}); return;
    case 7: expand_host_list(bytes.substr(0, 200)); return;
    case 8:
      detect_launch({}, [&](std::string_view name) {
        return name == "TF_CONFIG" ? std::optional(std::string(bytes)) : std::nullopt;
      });
      return;
    case 9: parse_absl(tf::flag_table(), {}, {"--flagfile", as_file(bytes)}).apply_treatments(); return;
    case 10: parse_argparse(nvidia::flag_table(), {}, split_words(bytes)).apply_treatments(); return;
    case 11: lambda::read_config(as_file(bytes)); return;
    case 12: import_log("old.log", bytes); return;
    default: {
      FrameReader reader;
      reader.feed(bytes);
      reader.next(4096);
    }
  }
}

}  // namespace
}  // namespace gradmark

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  try {
    if (size > 0) gradmark::parse(data[0] % 14, gradmark::as_text({data + 1, size - 1}));
  } catch (const gradmark::Error&) {
    return 0;
  }
  return 0;
}
