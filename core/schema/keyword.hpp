#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/schema/options.hpp"

namespace holdfast::schema {

enum class Keyword : std::uint8_t {
  ref,
  dynamic_ref,
  recursive_ref,
  defs,
  definitions,
  type,
  nullable,
  enumeration,
  constant,
  minimum,
  maximum,
  exclusive_minimum,
  exclusive_maximum,
  multiple_of,
  min_length,
  max_length,
  pattern,
  format,
  prefix_items,
  items,
  additional_items,
  unevaluated_items,
  min_items,
  max_items,
  unique_items,
  contains,
  min_contains,
  max_contains,
  properties,
  pattern_properties,
  additional_properties,
  unevaluated_properties,
  property_names,
  required,
  min_properties,
  max_properties,
  dependent_required,
  dependent_schemas,
  dependencies,
  all_of,
  any_of,
  one_of,
  negation,
  condition,
  then,
  otherwise,
  // The rest are ways to fail that no keyword of their own names.
  ambiguous,
  never,
  json,
  limit,
};

inline constexpr auto kKeywordCount = static_cast<std::size_t>(Keyword::ambiguous);

/// The groups of keywords that a metaschema's `$vocabulary` switches on.
enum class Vocabulary : std::uint8_t { core, applicator, unevaluated, validation, format_assertion };

/// What a keyword's value is: plain data, a schema or a list of them, or an object of them.
enum class Holds : std::uint8_t { data, schemas, named_schemas };

struct KeywordInfo {
  Keyword keyword{};
  std::string_view name;
  Vocabulary vocabulary = Vocabulary::core;
  Holds holds = Holds::data;
  std::string_view code;    ///< empty if only its subschemas can fail
  std::string_view demand;  ///< the message; `{}` stands for what the schema says
  Draft since = Draft::draft4;
};

const KeywordInfo& info(Keyword keyword);
std::optional<Keyword> find_keyword(std::string_view name);

}  // namespace holdfast::schema
