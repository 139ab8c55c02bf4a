#include <fmt/format.h>

#include <cmath>

#include "base/clock.h"
#include "base/json/json.h"
#include "base/text/units.h"
#include "base/text/values.h"
#include "cli/commands/commands.h"
#include "cli/parser/command.h"
#include "data/image/photo.h"
#include "data/tools/convert.h"
#include "data/tools/generate.h"
#include "machine/cpu.h"
#include "report/terminal/console.h"

// The commands that write a data set: data generate and data convert.
namespace gradmark {
namespace {

constexpr int kMostImages = 1'000'000'000;

std::vector<Option> with_common_options(std::vector<Option> options) {
  options.push_back({"shard-size", "SIZE", "the size of each shard (default: 140MB)"});
  options.push_back({"seed", "N", "default: 0"});
  options.push_back({"threads", "N", "worker threads (default: the cores that it may use)"});
  options.push_back(json_option());
  return options;
}

template <class Options>
void read_common_options(const Arguments& arguments, Options& options) {
  if (const auto text = arguments.get("shard-size")) options.shard_bytes = parse_bytes("--shard-size", *text);
  if (const auto text = arguments.get("seed")) options.seed = whole_number("--seed", *text, 0, INT64_MAX);
}

int write_and_report(const Arguments& arguments, const std::string& folder,
                     const std::function<WriteSummary(int threads, const ProgressCallback&)>& write) {
  const int threads = int_option(arguments, "threads", 1, 4096).value_or(usable_threads());
  const double start = now();
  ProgressLine progress;
  const WriteSummary summary = write(threads, [&](double share) { progress.show("writing " + folder, share); });
  progress.clear();
  const double seconds = now() - start;
  for (const std::string& note : summary.notes) print_message("note", note, "");
  if (arguments.has("json")) {
    print(to_text(Json{{"folder", folder},
                       {"images", summary.images},
                       {"files", summary.files},
                       {"files_kept", summary.files_kept},
                       {"left_out_files", summary.left_out},
                       {"bytes_written", summary.bytes_written},
                       {"seconds", seconds},
                       {"threads", threads}}) +
          "\n");
    return 0;
  }
  std::string text =
      fmt::format("{}: {} in {}", folder, format_count(summary.images, "image"), format_count(summary.files, "file"));
  if (summary.files_kept > 0) text += fmt::format("; {} already there", format_count(summary.files_kept, "file"));
  if (summary.left_out > 0) text += fmt::format("; {} left out", format_count(summary.left_out, "file"));
  if (const auto bytes = static_cast<double>(summary.bytes_written); bytes > 0) {
    text += fmt::format("; wrote {} in {} ({}/s)", format_bytes(bytes), format_seconds(seconds),
                        format_bytes(bytes / seconds));
  }
  print(text + "\n");
  return 0;
}

int64_t record_size_in(const std::string& text) {
  const int64_t bytes = parse_bytes("--record-size", text);
  if (bytes < kFewestPhotoBytes || bytes > 250'000'000)
    throw InputError(fmt::format("--record-size: {} is out of range", text), "give from 2kB to 250MB");
  return bytes;
}

int generate(const Arguments& arguments) {
  if (arguments.has("images") == arguments.has("size")) {
    throw InputError("`gradmark data generate` needs either --images or --size",
                     "ImageNet is --images 1281167, or --size 143GB");
  }
  GenerateOptions options{.images = int_option(arguments, "images", 1, kMostImages).value_or(0),
                          .validation_images = int_option(arguments, "validation-images", 0, kMostImages).value_or(0),
                          .classes = int_option(arguments, "classes", 1, 1000).value_or(1000)};
  if (const auto text = arguments.get("record-size")) options.record_bytes = record_size_in(*text);
  if (const auto text = arguments.get("size"))
    options.images = std::max<int64_t>(1, parse_bytes("--size", *text) / options.mean_image_bytes());
  options.packing = static_cast<Packing>(
      index_of_choice("format", arguments.get("format").value_or("tfrecord"), {"tfrecord", "folders", "webdataset"}));
  read_common_options(arguments, options);
  const std::string& folder = arguments.operands[0];
  return write_and_report(arguments, folder, [&](int threads, const ProgressCallback& progress) {
    return generate_data_set(folder, options, threads, progress);
  });
}

int convert(const Arguments& arguments) {
  ConvertOptions options{.validation_labels = arguments.get("validation-labels")};
  if (index_of_choice("format", arguments.get("format").value_or("tfrecord"), {"tfrecord", "webdataset"}) == 1)
    options.packing = Packing::kWebDataset;
  read_common_options(arguments, options);
  const std::string& folder = arguments.operands[1];
  return write_and_report(arguments, folder, [&](int threads, const ProgressCallback& progress) {
    return convert_data_set(arguments.operands[0], folder, options, threads, progress);
  });
}

}  // namespace

Command data_generate_command() {
  return {"data generate",
          "Make an ImageNet-shaped data set. Run it again to finish one that was cut short.",
          {"DIR"},
          with_common_options({{"images", "N", "how many training images"},
                               {"size", "SIZE", "or the total size, such as 143GB"},
                               {"validation-images", "N", "default: 0"},
                               {"classes", "N", "default: 1000"},
                               {"format", "NAME", "tfrecord (default), webdataset, or folders of JPEG files by class"},
                               {"record-size", "SIZE",
                                "the size of every image, such as 2.8MB (default: about 110kB, as in ImageNet)"}}),
          "data generate /mnt/test --size 143GB",
          generate};
}

Command data_convert_command() {
  return {"data convert",
          "Pack folders of images, or ImageNet's raw layout, into TFRecord or WebDataset shards.",
          {"SOURCE", "DIR"},
          with_common_options(
              {{"validation-labels", "FILE", "a file with the class of each image in a flat validation folder"},
               {"format", "NAME", "tfrecord (default) or webdataset"}}),
          "data convert /mnt/ILSVRC /mnt/imagenet --validation-labels synset_labels.txt",
          convert};
}

}  // namespace gradmark
