#pragma once

#include <string_view>

#include "core/json/value.hpp"
#include "core/schema/program.hpp"
#include "core/schema/violation.hpp"

namespace holdfast::schema {

/// A violation before it is put into words. Most are never read: they only rule out a branch.
struct Fault {
  Keyword keyword = Keyword::never;
  const Node* node = nullptr;
  json::Value value;
  /// How far into the instance the schema fitted. The branch that got furthest was most likely the one meant.
  const json::Node* reach = nullptr;
  /// What the message quotes, where that is not simply the keyword's value.
  std::string_view detail;
};

/// `root` is where the violation's pointer starts.
Violation explain(const Fault& fault, json::Value root);

}  // namespace holdfast::schema
