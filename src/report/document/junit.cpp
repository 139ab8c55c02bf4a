#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "report/document/formats.h"

namespace gradmark {
namespace {

// XML has no place for bytes that are not UTF-8, nor for the last two code points of the first plane.
std::string xml_text(const std::string& text) {
  return markup_text(replace_all(replace_all(valid_utf8(text), "\xef\xbf\xbe", "?"), "\xef\xbf\xbf", "?"));
}

std::string junit_case(const TestCase& test) {
  std::string xml = fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}">)", xml_text(test.group),
                                xml_text(test.name), test.seconds.value_or(0));
  if (test.outcome == TestCase::Outcome::kFailed)
    return xml + fmt::format("<failure message=\"{}\">{}</failure></testcase>\n", xml_text(test.message),
                             xml_text(test.details));
  if (test.outcome == TestCase::Outcome::kSkipped)
    xml += fmt::format("<skipped message=\"{}\"/>", xml_text(test.message));
  const std::string said = test.details.empty() ? test.message : test.message + " " + test.details;
  return xml + fmt::format("<system-out>{}</system-out></testcase>\n", xml_text(said));
}

}  // namespace

std::string render_junit(const Document& document) {
  const auto count = [&](TestCase::Outcome outcome) {
    return std::ranges::count(document.tests, outcome, &TestCase::outcome);
  };
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\">\n    <properties>\n",
      xml_text(document.title), document.tests.size(), count(TestCase::Outcome::kFailed),
      count(TestCase::Outcome::kSkipped));
  const auto add_property = [&](const char* name, const std::string& value) {
    if (!value.empty()) xml += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", name, xml_text(value));
  };
  add_property("summary", document.subtitle);
  add_property("author", document.author);
  add_property("notes", join(document.notes, " "));
  for (const Section& section : document.sections) {
    if (section.verdict) add_property("verdict", section.verdict->text + " " + section.text);
  }
  xml += "    </properties>\n";
  for (const TestCase& test : document.tests) xml += junit_case(test);
  return xml + "  </testsuite>\n</testsuites>\n";
}

}  // namespace gradmark
