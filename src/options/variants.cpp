#include "options/variants.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/contains.h"
#include "base/error.h"
#include "base/io/files.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "options/money.h"

namespace gradmark {
namespace {

// An empty member means no wrapper, or our own worker.
struct WorkerVariant {
  std::string wrap;
  std::string worker;

  bool operator==(const WorkerVariant&) const = default;
};

bool is_runnable_file(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) && ::access(file.c_str(), X_OK) == 0;
}

bool is_on_path(const std::string& program) {
  if (program.find('/') != std::string::npos) return is_runnable_file(program);
  return std::ranges::any_of(split(environment_variable("PATH").value_or("/bin:/usr/bin"), ':'),
                             [&](const std::string& folder) { return is_runnable_file(fs::path(folder) / program); });
}

std::vector<WorkerVariant> worker_variants(const Arguments& arguments) {
  std::vector<std::string> wraps = arguments.all("wrap");
  std::vector<std::string> workers = arguments.all("worker");
  if (wraps.empty()) wraps.emplace_back();
  if (workers.empty()) workers.emplace_back();
  if (wraps.size() > 1 && workers.size() > 1 && wraps.size() != workers.size()) {
    throw InputError(fmt::format("{} --wrap and {} --worker do not pair up", wraps.size(), workers.size()),
                     "give one --worker for each --wrap, in order; an empty one means this build's");
  }
  std::vector<WorkerVariant> variants;
  for (size_t i = 0; i < std::max(wraps.size(), workers.size()); ++i) {
    WorkerVariant variant{std::string(trim(wraps[i % wraps.size()])), workers[i % workers.size()]};
    // One worker beside several wrappers is the one inside them.
    if (wraps.size() > workers.size() && variant.wrap.empty()) variant.worker.clear();
    if (contains(variants, variant))
      throw InputError("two variants have the same --wrap and --worker", "to run one twice, use --repeat");
    if (!variant.wrap.empty() && shell_words(variant.wrap).empty())
      throw InputError("--wrap holds no command", "give a command, or \"\" for none");
    variants.push_back(std::move(variant));
  }
  return variants;
}

std::map<std::string, std::string> tags_in(const Arguments& arguments) {
  std::map<std::string, std::string> tags;
  for (const std::string& tag : arguments.all("tag")) {
    const size_t equals = tag.find('=');
    const std::string key(trim(tag.substr(0, equals)));
    if (equals == std::string::npos || key.empty())
      throw InputError(fmt::format("--tag: '{}' is not a key with its value", tag), "write it as commit=1f2e3d");
    if (!tags.emplace(key, trim(tag.substr(equals + 1))).second)
      throw InputError(fmt::format("--tag: '{}' is given twice", key), "give each key one value");
  }
  return tags;
}

}  // namespace

void apply_system_options(const Arguments& arguments, std::vector<PlannedCase>& cases) {
  const auto price = arguments.get("price");
  if (price) parse_hourly_price(*price);
  const std::vector<WorkerVariant> variants = worker_variants(arguments);
  const std::map<std::string, std::string> tags = tags_in(arguments);
  std::vector<PlannedCase> product;
  for (const PlannedCase& planned : cases) {
    for (const WorkerVariant& variant : variants) {
      auto& [settings, requested, suite] = product.emplace_back(planned);
      if (price) settings.system.price = requested["price"] = *price;
      if (!tags.empty()) settings.system.tags = tags;
      if (!variant.wrap.empty()) settings.system.wrap = requested["wrap"] = variant.wrap;
      if (!variant.worker.empty()) settings.system.worker = requested["worker"] = variant.worker;
    }
  }
  cases = std::move(product);
}

void check_variant_programs(const std::vector<PlannedCase>& cases) {
  for (const auto& [settings, requested, suite] : cases) {
    // Under a wrapper, the worker's path may be one inside an image.
    if (settings.system.wrap) {
      if (const std::string program = shell_words(*settings.system.wrap).at(0); !is_on_path(program)) {
        throw InputError(fmt::format("--wrap: there is no program '{}'", program),
                         "install it, or give its path; no shell is involved, so set variables with `env NAME=VALUE`");
      }
    } else if (settings.system.worker && !is_runnable_file(*settings.system.worker)) {
      throw InputError(fmt::format("--worker: {} is not an executable program", *settings.system.worker),
                       "give the path of another build's libexec/gradmark-worker");
    }
  }
}

}  // namespace gradmark
