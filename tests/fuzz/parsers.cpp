#include <array>

#include "cluster/frames.h"
#include "cluster/host_list.h"
#include "cluster/launchers.h"
#include "comm/nccl_lines.h"
#include "compat/lambda/config.h"
#include "compat/logs/import.h"
#include "compat/nvidia/nvidia.h"
#include "compat/tf/tf.h"
#include "data/checkpoints/index.h"
#include "data/formats/example.h"
#include "data/formats/label_list.h"
#include "data/formats/readers.h"
#include "data/formats/tar.h"
#include "data/formats/tfrecord.h"
#include "data/formats/webdataset.h"
#include "data/image/augment.h"
#include "data/storage/patterns.h"
#include "data/storage/s3/address.h"
#include "data/storage/s3/xml.h"
#include "fuzz/harness.h"
#include "results/load.h"
#include "weights/safetensors.h"

// The parsers whose libraries are quick to compile with sanitizers.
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
    } catch (const CorruptRecord&) {
      continue;
    }
  }
}

// Each line is a file's name, a space, and its content.
void read_named_members(std::string_view bytes) {
  std::string shard;
  for (const std::string& line : split(bytes, '\n')) {
    const size_t space = std::min(line.find(' '), line.size());
    shard += tar_member(line.substr(0, space), std::string_view(line).substr(space));
  }
  look_into_shard(open_memory(shard += tar_end()));
  read_records(DataFormat::kWebDataset, shard);
}

void read_s3_reply(std::string_view bytes) {
  if (!s3::Reply::parse(bytes, "ListBucketResult")) throw Error("it is no listing");
}

void read_safetensors(std::string_view bytes) {
  const SafetensorsFile file(as_file(bytes));
  for (const auto& [name, entry] : file.entries()) file.tensor(name).floats();
}

void read_tf_config(std::string_view bytes) {
  detect_launch({}, [&](std::string_view name) {
    return name == "TF_CONFIG" ? std::optional(std::string(bytes)) : std::nullopt;
  });
}

void read_frame(std::string_view bytes) {
  FrameReader reader;
  reader.feed(bytes);
  reader.next(4096);
}

void read_results(std::string_view bytes) {
  const LoadedResults loaded = load_results({as_file(bytes)});
  if (!loaded.problems.empty()) throw Error(loaded.problems[0]);
}

void read_log(std::string_view bytes) {
  if (import_log("old.log", bytes).empty()) throw Error("it is no log");
}

void read_nccl_line(std::string_view bytes) {
  if (!nccl_warning_in(bytes) && !nccl_link_in(bytes)) throw Error("it names no link and no fault");
}

using Fuzz = std::string_view;

[[maybe_unused]] const bool kAdded = add_parsers({
    {"tfrecord", [](Fuzz bytes) { read_records(DataFormat::kTfRecord, bytes); }},
    // Framed here, since the search would never guess a checksum.
    {"example", [](Fuzz bytes) { read_records(DataFormat::kTfRecord, frame_record(bytes)); }},
    {"image", [](Fuzz bytes) { read_records(DataFormat::kImages, bytes); }},
    {"idx",
     [](Fuzz bytes) {
       read_records(DataFormat::kIdx, bytes.substr(std::min<size_t>(16, bytes.size())), bytes.substr(0, 16));
     }},
    {"cifar", [](Fuzz bytes) { read_records(DataFormat::kCifar, bytes); }},
    {"webdataset", [](Fuzz bytes) { read_records(DataFormat::kWebDataset, bytes); }},
    // With right headers, since the search would never guess their checksums.
    {"webdataset-names", read_named_members},
    {"brace-range", [](Fuzz bytes) { expand_brace_ranges(std::string(bytes.substr(0, 200))); }},
    {"s3-reply", read_s3_reply},
    {"s3-url", [](Fuzz bytes) { s3::Address("s3://" + std::string(bytes)).prefix(); }},
    {"s3-endpoint", [](Fuzz bytes) { s3::Endpoint::parse(std::string(bytes), "it"); }},
    {"checkpoint-index", [](Fuzz bytes) { parse_index("index.json", std::string(bytes)).bytes(); }},
    {"safetensors", read_safetensors},
    {"labels", [](Fuzz bytes) { read_label_list(as_file(bytes), {"a.JPEG", "b.JPEG"}); }},
    {"hosts", [](Fuzz bytes) { expand_host_list(bytes.substr(0, 200)); }},
    {"tf-config", read_tf_config},
    {"flag-file",
     [](Fuzz bytes) { parse_absl(tf::flag_table(), {}, {"--flagfile", as_file(bytes)}).apply_treatments(); }},
    {"argparse", [](Fuzz bytes) { parse_argparse(nvidia::flag_table(), {}, split_words(bytes)).apply_treatments(); }},
    {"lambda-config", [](Fuzz bytes) { lambda::read_config(as_file(bytes)); }},
    {"log", read_log},
    {"nccl-log", read_nccl_line},
    {"frame", read_frame},
    {"result", read_results},
});

}  // namespace
}  // namespace gradmark
