#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "options/table.h"
#include "results/result.h"

// A case as text, key by key.
namespace gradmark {

// What does not apply is absent. `origin` is there too, unless it is "measured". A run in a log that names no
// model has its place there as `log`, which makes it unlike any other.
using Settings = std::map<std::string, std::string>;
using Keys = std::vector<std::string>;

KeyRole role_of(const std::string& key);

// Without the keys of kRecord.
Settings settings_of(const Result& result);
Keys all_setting_keys();

std::string setting(const Settings& settings, const std::string& key);
Settings without(Settings settings, const Keys& keys);

// A default that was spelt out is the same work as one that was left unsaid.
Settings without_defaults(Settings settings);

// What two figures must share to be ranked: the same wherever the data lies, and for either 16-bit format.
Settings work_of(const Settings& settings);

// Those that differ among them, in the order in which people name them.
Keys varying_keys(const std::vector<const Settings*>& all);
Keys keys_of(const Settings& settings);

// With its unit where the number alone would not say: "20.0 ms".
std::string readable_value(const std::string& key, const std::string& value);
// "resnet50 train, torch, fp32, batch 16", of these keys.
std::string describe(const Settings& settings, const Keys& keys);

// The command that measures this again, without --repeat. Empty for another tool's result.
std::string command_of(const Result& result);

}  // namespace gradmark
