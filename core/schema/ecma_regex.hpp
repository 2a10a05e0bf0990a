#pragma once

#include <cstddef>
#include <expected>
#include <string>
#include <string_view>

namespace holdfast::schema {

struct PortableRegex {
  std::string text;
  bool has_backreference = false;  ///< RE2 could take it for an octal escape
  bool ignores_case = false;
  std::size_t categories = 0;  ///< how many `\p` and `\P`
};

/// Respells an ECMA-262 pattern so that RE2 and PCRE2 both give it ECMA's meaning, on code points.
/// Most syntax errors are left for those engines to find.
std::expected<PortableRegex, std::string> translate_regex(std::string_view pattern);

}  // namespace holdfast::schema
