#pragma once

#include <algorithm>
#include <cctype>
#include <map>
#include <string>

#include "proxy/http/fields.hpp"

namespace holdfast::bench {

/// A copy of an HTTP message that was received.
struct Message {
  std::multimap<std::string, std::string> fields;  ///< by name in lower case
  std::string body;

  /// The first value of a field; empty if there is none.
  [[nodiscard]] std::string field(const std::string& name) const {
    return fields.contains(name) ? fields.lower_bound(name)->second : "";
  }

  void copy_fields(const http::Fields& source) {
    for (std::size_t index = 0; index < source.size(); ++index) {
      std::string name(source[index].name);
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
      fields.emplace(std::move(name), source[index].value);
    }
  }
};

}  // namespace holdfast::bench
