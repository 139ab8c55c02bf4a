#pragma once

#include <string>
#include <vector>

#include "cli/parser/command.h"
#include "report/document/formats.h"
#include "results/load.h"
#include "results/store.h"

// What `report` and `compare` share: reading results, and writing a document.
namespace gradmark {

std::vector<Option> document_options();

// By --format or --json, or else by the ending of --output. Throws InputError.
Format format_asked_for(const Arguments& arguments);

// Names on stderr what it skips. Throws InputError if nothing can be read, or if --output names an input.
LoadedResults read_operands(const std::vector<std::string>& operands, const Arguments& arguments);

// Under --strict, says on stderr what keeps these results from passing. Returns whether anything does.
bool fails_strictly(const std::vector<Result>& results, const Arguments& arguments, const std::string& prefix = "");

// Leaves only the table of this name, and no findings; "all" leaves everything. Throws InputError.
void select_table(Document& document, const std::string& name);

// To --output, or else to stdout.
void write_output(const Arguments& arguments, const std::string& text);

// From --title, --author and --notes. Throws InputError.
FrontMatter front_matter(const Arguments& arguments);

}  // namespace gradmark
