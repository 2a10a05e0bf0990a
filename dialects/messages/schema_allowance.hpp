#pragma once

#include "core/json/value.hpp"

namespace holdfast::messages {

/// Anthropic's decoder holds a subset of JSON Schema, under ceilings for the whole request, and answers 400
/// to anything else. This keeps the account for one request.
class SchemaAllowance {
 public:
  /// Each says whether the schema will be taken as it is and, if so, charges for it.
  bool admit_format(json::Value schema);
  bool admit_tool(json::Value schema);

  struct Left {
    int tools = 20;
    int optional_properties = 24;
    int unions = 16;
  };

 private:
  Left left_;
};

}  // namespace holdfast::messages
