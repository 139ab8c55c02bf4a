#include "report/study/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/contains.h"
#include "base/text/units.h"
#include "results/json.h"

namespace gradmark {
namespace {

std::string text_of_value(const Json& value) {
  if (value.is_null() || value == false) return "";
  if (value.is_boolean()) return "yes";
  return value.is_string() ? value.get<std::string>() : to_text(value, -1);
}

Keys in_spoken_order(const std::set<std::string>& set) {
  static const Keys first{"model", "mode", "origin", "engine", "device", "precision", "batch", "ranks", "threads"};
  Keys keys(set.begin(), set.end());
  std::ranges::stable_sort(keys, {}, [](const std::string& key) { return std::ranges::find(first, key); });
  return keys;
}

std::string phrase_for(const std::string& key, const std::string& value) {
  if (contains({"model", "origin", "engine", "device", "precision", "phase", "isa", "operation"}, key)) return value;
  if (key == "mode") return value == "data" ? "data bench" : value;
  if (key == "cache") return value + " cache";
  if (key == "data") return contains({"synthetic", "sample", "real"}, value) ? value + " data" : "data " + value;
  if (key == "image_size") return value + " px";
  if (key == "quantize") return value + " weights";
  if (key == "concurrency") return value + (value == "1" ? " user" : " users");
  if (key == "rate") return readable_value(key, value);
  if (key == "emulate") return "emulating " + readable_value(key, value);
  if (key == "kv_cache") return "KV cache " + readable_value(key, value);
  if (key == "latency_limit") return "p99 within " + readable_value(key, value);
  if (key == "ttft_limit" || key == "tpot_limit")
    return fmt::format("{} within {}", key == "ttft_limit" ? "TTFT" : "TPOT", readable_value(key, value));
  if (key == "no_decode") return "not decoded";
  std::string name = key;
  std::ranges::replace(name, '_', ' ');
  if (key.ends_with("threads") || key.ends_with("_tokens") || key == "ranks")
    return value + " " + name.substr(0, name.size() - (value == "1" ? 1 : 0));
  return value == "yes" ? name : name + " " + value;
}

}  // namespace

KeyRole role_of(const std::string& key) {
  if (const CaseOption* option = find_option(key)) return option->role;
  return key == "origin" || key == "log" ? KeyRole::kCondition : KeyRole::kWork;
}

Settings settings_of(const Result& result) {
  Settings settings;
  const Json all = result.settings;
  for (const auto& [key, value] : all.items()) {
    if (std::string text = text_of_value(value); !text.empty() && role_of(key) != KeyRole::kRecord)
      settings[key] = std::move(text);
  }
  const Case::Serving& serving = result.settings.serving;
  // Elsewhere it is the batch.
  if (result.settings.serves_tokens() && serving.concurrency)
    settings["concurrency"] = std::to_string(*serving.concurrency);
  for (const char* key : {"prompt_tokens", "new_tokens"}) {
    if (auto least = settings.extract(std::string("least_") + key))
      settings[key] = least.mapped() + "-" + settings[key];
  }
  // A case that never ran, or another tool's, may have left these open.
  for (const char* key : {"engine", "device"}) {
    if (setting(settings, key) == "auto") settings.erase(key);
  }
  if (result.settings.mode == Mode::kProbe || result.settings.mode == Mode::kCheckpoint ||
      result.settings.serves_tokens())
    settings.erase("data");
  if (result.origin != Origin::kMeasured) settings["origin"] = name_of(result.origin);
  if (const auto log = result.software.find("log"); log != result.software.end() && !result.settings.model)
    settings["log"] = fmt::format("{} #{}", log->second, result.settings.repeat);
  return settings;
}

Keys all_setting_keys() {
  Keys keys;
  for (const auto& [key, option] : case_keys()) {
    if (option->role != KeyRole::kRecord) keys.push_back(key);
  }
  return keys;
}

std::string setting(const Settings& settings, const std::string& key) {
  const auto found = settings.find(key);
  return found == settings.end() ? "" : found->second;
}

Settings without(Settings settings, const Keys& keys) {
  for (const std::string& key : keys) settings.erase(key);
  return settings;
}

Settings without_defaults(Settings settings) {
  if (setting(settings, "scenario") == name_of(Scenario::kOffline)) settings.erase("scenario");
  if (setting(settings, "shard") == name_of(Shard::kNone)) settings.erase("shard");
  if (setting(settings, "accumulate") == "1") settings.erase("accumulate");
  return settings;
}

Settings work_of(const Settings& settings) {
  Settings work = without_defaults(settings);
  std::erase_if(work, [](const auto& entry) { return role_of(entry.first) < KeyRole::kCondition; });
  if (contains({"bf16", "fp16", "amp"}, setting(work, "precision"))) work["precision"] = "16-bit mixed";
  if (!contains({"", "synthetic", "sample"}, setting(work, "data"))) work["data"] = "real";
  return work;
}

Keys varying_keys(const std::vector<const Settings*>& all) {
  std::set<std::string> keys;
  for (const Settings* settings : all) {
    for (const auto& [key, value] : *settings) {
      if (setting(*all[0], key) != value) keys.insert(key);
    }
    for (const auto& [key, value] : *all[0]) {
      if (!settings->contains(key)) keys.insert(key);
    }
  }
  return in_spoken_order(keys);
}

Keys keys_of(const Settings& settings) {
  std::set<std::string> keys;
  for (const auto& [key, value] : settings) keys.insert(key);
  return in_spoken_order(keys);
}

std::string readable_value(const std::string& key, const std::string& value) {
  const auto number = parse_number<double>(value);
  if (!number) return value;
  if (key == "rate") return fmt::format("{:g} requests/s", *number);
  if (key == "emulate") return format_figure(*number) + " images/s";
  if (key == "kv_cache") return format_bytes(*number);
  return key.ends_with("_limit") ? format_seconds(*number) : value;
}

std::string describe(const Settings& settings, const Keys& keys) {
  std::string text;
  for (const std::string& key : keys) {
    const std::string value = setting(settings, key);
    if (value.empty() || (key == "cache" && value == name_of(Cache::kAsFound))) continue;
    if (!text.empty()) text += key == "mode" ? " " : ", ";
    text += phrase_for(key, value);
  }
  return text;
}

std::string command_of(const Result& result) {
  if (result.origin == Origin::kImported || result.origin == Origin::kPublished) return "";
  const Case& settings = result.settings;
  const Json all = settings;
  Requested options = result.requested;
  // What was left to the machine is pinned to what it chose.
  for (const char* key : {"engine", "precision", "batch", "threads"}) {
    if (const std::string value = text_of_value(all.at(key)); !value.empty()) options[key] = value;
  }
  if (settings.ranks > 1) options["ranks"] = text_of_value(all.at("ranks"));
  if (const auto& job_ranks = settings.checkpoints.job_ranks) options["ranks"] = std::to_string(*job_ranks);
  if (settings.searches_ranks) options["ranks"] = text_of_value(all.at("ranks"));
  if (settings.device != "auto" && settings.mode != Mode::kCheckpoint) options["device"] = settings.device.text();
  for (const char* key : {"repeat", "model", "mode", "batch_for", "nearest_precision"}) options.erase(key);

  std::string command = "gradmark " + phrase_for("mode", name_of(settings.mode));
  if (settings.mode == Mode::kData) {
    command += " " + shell_quoted(settings.input.data);
    options.erase("data");
  } else if (settings.model) {
    command += " " + shell_quoted(*settings.model);
  }
  for (const auto& [key, text] : options) {
    const auto value = all.find(key);
    const bool is_open = key == "batch" && !settings.batch && text == "max";
    if (value != all.end() && text_of_value(*value).empty() && !is_open) continue;
    std::string name = key;
    std::ranges::replace(name, '_', '-');
    const bool is_flag = text == "true" && (value == all.end() || value->is_boolean());
    command += is_flag ? " --" + name : fmt::format(" --{} {}", name, shell_quoted(text));
  }
  return command;
}

}  // namespace gradmark
