#pragma once

#include <string>
#include <string_view>

namespace holdfast::schema {

/// Why a document is not what its schema asks for.
struct Violation {
  std::string pointer;  ///< a JSON pointer into the instance
  /// Static, from a closed set, since it is a metric label. Besides the schema's keywords there are "json"
  /// (bad syntax, a duplicate key, an unfinished document), "false" and "limit" (too costly to judge).
  std::string_view keyword;
  std::string_view code;  ///< static and stable, such as `missing_required_field`
  std::string message;    ///< what the schema asks; short, and never quotes the instance

  bool operator==(const Violation&) const = default;
};

}  // namespace holdfast::schema
