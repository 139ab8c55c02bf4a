#pragma once

#include <string>
#include <vector>

// Paths that stand for several files.
namespace gradmark {

bool has_brace_range(const std::string& pattern);
bool has_wildcard(const std::string& pattern);

// "a-{08..10}.tar" gives a-08.tar, a-09.tar and a-10.tar, as a shell does. Throws InputError above a million names.
std::vector<std::string> expand_brace_ranges(const std::string& pattern);

// The files that a pattern with brace ranges or wildcards stands for, sorted. Throws InputError if one that a range
// names is not there.
std::vector<std::string> files_matching(const std::string& pattern);

}  // namespace gradmark
