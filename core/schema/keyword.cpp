#include "core/schema/keyword.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace holdfast::schema {
namespace {

using enum Draft;
using enum Holds;
using enum Vocabulary;

constexpr auto kKeywords = std::to_array<KeywordInfo>({
    {Keyword::ref, "$ref", core, data},
    {Keyword::dynamic_ref, "$dynamicRef", core, data, "", "", draft2020},
    {Keyword::recursive_ref, "$recursiveRef", core, data, "", "", draft2019},
    {Keyword::defs, "$defs", core, named_schemas},
    {Keyword::definitions, "definitions", core, named_schemas},
    {Keyword::type, "type", validation, data, "invalid_type", "must be of type {}"},
    {Keyword::nullable, "nullable", validation, data},
    {Keyword::enumeration, "enum", validation, data, "invalid_enum", "must be one of {}"},
    {Keyword::constant, "const", validation, data, "invalid_const", "must be {}"},
    {Keyword::minimum, "minimum", validation, data, "number_too_small", "must be at least {}"},
    {Keyword::maximum, "maximum", validation, data, "number_too_large", "must be at most {}"},
    {Keyword::exclusive_minimum, "exclusiveMinimum", validation, data, "number_too_small",
     "must be greater than {}"},
    {Keyword::exclusive_maximum, "exclusiveMaximum", validation, data, "number_too_large",
     "must be less than {}"},
    {Keyword::multiple_of, "multipleOf", validation, data, "not_a_multiple", "must be a multiple of {}"},
    {Keyword::min_length, "minLength", validation, data, "string_too_short", "length must be at least {}"},
    {Keyword::max_length, "maxLength", validation, data, "string_too_long", "length must be at most {}"},
    {Keyword::pattern, "pattern", validation, data, "pattern_mismatch", "must match the pattern {}"},
    {Keyword::format, "format", core, data, "invalid_format", "must have the format {}"},
    {Keyword::prefix_items, "prefixItems", applicator, schemas, "unexpected_item", "no item is allowed here"},
    {Keyword::items, "items", applicator, schemas, "unexpected_item", "no item is allowed here"},
    {Keyword::additional_items, "additionalItems", applicator, schemas, "unexpected_item",
     "no item is allowed here"},
    {Keyword::unevaluated_items, "unevaluatedItems", unevaluated, schemas, "unexpected_item",
     "no item is allowed here", draft2019},
    {Keyword::min_items, "minItems", validation, data, "too_few_items", "item count must be at least {}"},
    {Keyword::max_items, "maxItems", validation, data, "too_many_items", "item count must be at most {}"},
    {Keyword::unique_items, "uniqueItems", validation, data, "duplicate_items",
     "must differ from the earlier items"},
    {Keyword::contains, "contains", applicator, schemas, "too_few_matches",
     "must have an item that matches {}"},
    {Keyword::min_contains, "minContains", validation, data, "too_few_matches",
     "count of matching items must be at least {}", draft2019},
    {Keyword::max_contains, "maxContains", validation, data, "too_many_matches",
     "count of matching items must be at most {}", draft2019},
    {Keyword::properties, "properties", applicator, named_schemas, "unexpected_field",
     "this field is not allowed"},
    {Keyword::pattern_properties, "patternProperties", applicator, named_schemas, "unexpected_field",
     "this field is not allowed"},
    {Keyword::additional_properties, "additionalProperties", applicator, schemas, "unexpected_field",
     "this field is not allowed"},
    {Keyword::unevaluated_properties, "unevaluatedProperties", unevaluated, schemas, "unexpected_field",
     "this field is not allowed", draft2019},
    {Keyword::property_names, "propertyNames", applicator, schemas, "invalid_field_name",
     "the field's name must match {}"},
    {Keyword::required, "required", validation, data, "missing_required_field", "must have the field \"{}\""},
    {Keyword::min_properties, "minProperties", validation, data, "too_few_fields",
     "field count must be at least {}"},
    {Keyword::max_properties, "maxProperties", validation, data, "too_many_fields",
     "field count must be at most {}"},
    {Keyword::dependent_required, "dependentRequired", validation, data, "missing_required_field",
     "must also have the field \"{}\"", draft2019},
    {Keyword::dependent_schemas, "dependentSchemas", applicator, named_schemas, "", "", draft2019},
    {Keyword::dependencies, "dependencies", applicator, named_schemas, "missing_required_field",
     "must also have the field \"{}\""},
    {Keyword::all_of, "allOf", applicator, schemas},
    {Keyword::any_of, "anyOf", applicator, schemas, "no_matching_branch", "must match at least one of {}"},
    {Keyword::one_of, "oneOf", applicator, schemas, "no_matching_branch", "must match exactly one of {}"},
    {Keyword::negation, "not", applicator, schemas, "forbidden_value", "must not match {}"},
    {Keyword::condition, "if", applicator, schemas},
    {Keyword::then, "then", applicator, schemas},
    {Keyword::otherwise, "else", applicator, schemas},
    {Keyword::ambiguous, "oneOf", core, data, "several_matching_branches", "must match only one of {}"},
    {Keyword::never, "false", core, data, "forbidden_value", "no value is allowed here"},
    {Keyword::json, "json", core, data, "invalid_json", "must be one JSON document: {}"},
    {Keyword::limit, "limit", core, data, "validation_limit_exceeded",
     "judging this value takes more work than is allowed"},
});

static_assert(kKeywords.size() == std::to_underlying(Keyword::limit) + 1 &&
              std::ranges::is_sorted(kKeywords, {}, &KeywordInfo::keyword));

}  // namespace

const KeywordInfo& info(Keyword keyword) {
  return kKeywords[std::to_underlying(keyword)];
}

std::optional<Keyword> find_keyword(std::string_view name) {
  for (std::size_t i = 0; i < kKeywordCount; ++i) {
    if (kKeywords[i].name == name) return kKeywords[i].keyword;
  }
  return std::nullopt;
}

}  // namespace holdfast::schema
