#pragma once

#include <expected>
#include <string>
#include <string_view>

namespace holdfast::schema {

struct PortableRegex {
  std::string text;
  bool has_backreference = false;  ///< RE2 could take it for an octal escape
};

/// Respells an ECMA-262 pattern so that RE2 and PCRE2 both give it ECMA's meaning, on code points.
/// Most syntax errors are left for those engines to find.
std::expected<PortableRegex, std::string> translate_regex(std::string_view pattern);

}  // namespace holdfast::schema
