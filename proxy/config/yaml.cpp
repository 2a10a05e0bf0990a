#include "proxy/config/yaml.hpp"

#include <array>
#include <sstream>

#include <re2/re2.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

namespace holdfast::config {
namespace {

/// Notes where the first text stands, and builds nothing.
class ContentFinder : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t, const std::string&) override {
    if (first_line == 0) first_line = mark.line + 1;
  }
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {
  }
  void OnMapEnd() override {}

  int first_line = 0;
};

/// 0 if there is none. `YAML::Load` ignores a second document, and `LoadAll` never returns on a stray comma.
int line_of_second_document(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  ContentFinder first;
  ContentFinder second;
  if (parser.HandleNextDocument(first)) parser.HandleNextDocument(second);
  return second.first_line;
}

/// The number of the first line that `pattern` matches, or 0.
int first_line_with(const std::string& text, const RE2& pattern) {
  std::istringstream stream(text);
  int number = 1;
  for (std::string line; std::getline(stream, line); ++number) {
    if (RE2::PartialMatch(line, pattern)) return number;
  }
  return 0;
}

struct Slip {
  const char* pattern;
  const char* problem;
};

/// Hard to see, and the parser may take them without complaint, with a key moved or renamed.
constexpr std::array kInvisibleSlips{
    Slip{R"(^ *\t\s*[^\s#])", "YAML is indented with spaces, not tabs"},
    Slip{R"(^[^#"']*\x{A0})", "the line holds a no-break space, as pasted text may; use a plain one"},
    Slip{R"(\r[^\r])", "lines must end in LF or CRLF, not in CR alone"},
};

/// These explain an error that the parser has found on the same line.
constexpr std::array kSyntaxSlips{
    Slip{R"(^[^#]*[\[{,][^#"']*\$\{)", R"(inside [] or {}, a variable needs quotes: "${NAME}")"},
    Slip{R"(^[^#"']*\[[[:xdigit:]:.]+\]:\d)", R"(an IPv6 address needs quotes: "[::1]:4000")"},
};

ConfigError syntax_error(const std::string& text, const YAML::Exception& error) {
  const int line = error.mark.line + 1;
  for (const Slip& slip : kSyntaxSlips) {
    if (first_line_with(text, slip.pattern) == line) return {.line = line, .problem = slip.problem};
  }
  // What follows a colon in the parser's message is text from the file.
  const std::string cause = error.msg.substr(0, error.msg.find(':'));
  return {.line = line, .problem = "not valid YAML: " + cause + "; check indentation, colons and quotes"};
}

}  // namespace

std::expected<YAML::Node, ConfigError> parse_yaml(const std::string& text) {
  const bool is_json = RE2::PartialMatch(text, R"(^\x{FEFF}?\s*\{)");  // which may be indented with tabs
  for (const Slip& slip : kInvisibleSlips) {
    const int line = is_json ? 0 : first_line_with(text, slip.pattern);
    if (line > 0) return std::unexpected(ConfigError{.line = line, .problem = slip.problem});
  }
  try {
    if (const int line = line_of_second_document(text)) {
      return std::unexpected(ConfigError{
          .line = line,
          .problem = "a second YAML document starts here; check the indentation and any \"---\""});
    }
    return YAML::Load(text);
  } catch (const YAML::Exception& error) {
    return std::unexpected(syntax_error(text, error));
  }
}

int line_of(const YAML::Node& node) {
  return node.Mark().line + 1;
}

}  // namespace holdfast::config
