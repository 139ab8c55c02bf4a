#pragma once

#include <utility>

#include "options/arguments.h"
#include "options/case.h"

// The options of serving, and how they go together. Each of these throws InputError.
namespace gradmark {

// "100ms". A bare number could be meant as seconds or as milliseconds.
double parse_latency_limit(const std::string& option, const std::string& text);
// "128", or "128-1024": the least if it is a range, and the most.
std::pair<std::optional<int>, int> parse_lengths(const std::string& option, const std::string& text);
// Without a last slash, and with /v1 if it has no path.
std::string parse_endpoint(const std::string& option, const std::string& text);

// The host and port of such a URL.
std::string authority_of(const std::string& url);
// Where a planned case's requests go.
std::string request_url(const Case::Endpoint& endpoint);

// By --scenario, or by an option that implies it.
bool asks_for_server(const Case& c);
// Settles the scenario, and for a language model's server the lengths and the load.
void resolve_scenario(Case& c);
// For cases that have been through that.
void check_serving(const Arguments& arguments, const std::vector<PlannedCase>& cases);

}  // namespace gradmark
