#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include "core/json/document.hpp"
#include "core/schema/schema.hpp"

namespace holdfast::schema {

/// Throws unless the schema compiles and the instance parses.
inline std::optional<Violation> judge(std::string_view schema, std::string_view instance,
                                      const Options& options = {}) {
  json::Document document;
  return compile(schema, options).value()->validate(document.parse_copy(instance).value());
}

/// "ok", or the keyword and then the pointer, such as "type/a/0".
inline std::string verdict(std::string_view schema, std::string_view instance, const Options& options = {}) {
  const std::optional<Violation> violation = judge(schema, instance, options);
  return violation ? fmt::format("{}{}", violation->keyword, violation->pointer) : "ok";
}

/// "ok", or the compile error's keyword and pointer.
inline std::string refusal(std::string_view schema, const Options& options = {}) {
  const Compiled compiled = compile(schema, options);
  return compiled ? "ok" : compiled.error().keyword + " at " + compiled.error().pointer;
}

/// `item` with `%` replaced by 0, 1 and so on, and `@` by one more than that.
inline std::string repeat(std::string_view item, int count, std::string_view separator = ",") {
  std::string text;
  for (int i = 0; i < count; ++i) {
    if (i > 0) text += separator;
    for (const char c : item)
      text += c == '%' || c == '@' ? std::to_string(c == '%' ? i : i + 1) : std::string(1, c);
  }
  return text;
}

}  // namespace holdfast::schema
