#pragma once

#include <string_view>

namespace holdfast::schema {

struct Format {
  std::string_view label;  ///< such as "format:email"
  bool (*accepts)(std::string_view text) = nullptr;
};

/// Null for a format that is not asserted.
const Format* find_format(std::string_view name);

}  // namespace holdfast::schema
