#pragma once

#include "data/storage/store.h"

namespace gradmark {

// What O_DIRECT asks of addresses, offsets and lengths.
constexpr int64_t kDirectAlignment = 4096;

std::unique_ptr<FileWriter> create_local_file(const fs::path& file, const WriteOptions& options);

// Whether `name` is one that a writer gives to `file` until it is whole.
bool is_unfinished_name_of(const fs::path& file, const std::string& name);

// Makes the names in the folder that holds `entry` durable.
void flush_folder_of(const fs::path& entry);

// Such as "cannot write FILE: No space left on device", with the way out.
[[noreturn]] void fail_to_change(std::string_view verb, const fs::path& path, int code);

}  // namespace gradmark
