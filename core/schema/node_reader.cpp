#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "core/schema/compiler.hpp"
#include "core/schema/text.hpp"

namespace holdfast::schema {
namespace {

using enum Keyword;
using Value = holdfast::json::Value;
using Member = holdfast::json::Member;
using Type = holdfast::json::Type;

constexpr std::int64_t kMaxDivisorDigits = 100;

/// Gemini's clients spell type names in capitals.
Types types_named(Value name) {
  std::string text = name.string().str();
  if (std::ranges::all_of(text, [](char c) { return c >= 'A' && c <= 'Z'; })) {
    for (char& c : text) c = static_cast<char>(c - 'A' + 'a');
  }
  const auto* found = std::ranges::find(kTypeNames, text, &TypeName::name);
  return found == kTypeNames.end() ? 0 : found->types;
}

class NodeReader {
 public:
  NodeReader(Compiler& compiler, Location location)
      : compiler_(compiler), resource_(*location.resource), dialect_(resource_.dialect) {
    node_.source = location.schema;
    node_.resource = resource_.id;
  }

  Node read() {
    if (node_.source.is_false()) node_.types = 0;
    gather();
    read_types();
    read_values();
    read_number();
    read_string();
    read_array();
    read_object();
    read_applicators();
    return std::move(node_);
  }

 private:
  /// Collects the keywords that count in this dialect. Serialisers write null for one that is unset.
  void gather() {
    const bool only_ref = dialect_.ref_hides_siblings() && node_.source["$ref"].is_set();
    for (const Member member : node_.source.members()) {
      const std::optional<Keyword> keyword = find_keyword(member.key);
      if (!keyword || (member.value.is_null() && keyword != constant)) continue;
      if (only_ref && keyword != ref && keyword != nullable) continue;
      if (dialect_.draft < info(*keyword).since || !dialect_.has(info(*keyword).vocabulary)) continue;
      values_[std::to_underlying(*keyword)] = member.value;
    }
  }

  [[nodiscard]] Value peek(Keyword keyword) const { return values_[std::to_underlying(keyword)]; }

  [[nodiscard]] bool has_any(std::initializer_list<Keyword> keywords) const {
    return std::ranges::any_of(keywords, [&](Keyword keyword) { return peek(keyword).exists(); });
  }

  /// A keyword's value, noted as used.
  Value take(Keyword keyword) {
    if (peek(keyword).exists()) compiler_.note(info(keyword).name);
    return peek(keyword);
  }

  /// Missing, with an error, if it is not of the `wanted` type.
  Value take(Keyword keyword, Type wanted, std::string_view description) {
    const Value value = take(keyword);
    if (!value.exists() || value.type() == wanted) return value;
    compiler_.fail(keyword, value, fmt::format("must be {}", description));
    return {};
  }

  /// PHP writes an empty map as `[]`.
  holdfast::json::Children<Member> take_members(Keyword keyword) {
    if (peek(keyword).is_array() && peek(keyword).is_blank()) return {};
    return take(keyword, Type::object, "an object").members();
  }

  bool take_flag(Keyword keyword) {
    return !peek(keyword).is_false() && take(keyword, Type::boolean, "a boolean").is_true();
  }

  std::size_t take_count(Keyword keyword, std::size_t otherwise) {
    const Value value = take(keyword);
    if (!value.exists()) return otherwise;
    if (!value.is_number() || !is_whole(value.raw()) || Decimal(value.raw()).sign() < 0) {
      compiler_.fail(keyword, value, "must be an integer that is not negative");
    }
    return value.integer().value_or(std::numeric_limits<std::int64_t>::max());
  }

  Range take_range(Keyword min, Keyword max) { return {take_count(min, 0), take_count(max, kUnbounded)}; }

  NodeId take_schema(Keyword keyword) {
    const Value value = take(keyword);
    return value.exists() ? compiler_.subschema(value, keyword, resource_) : kNoNode;
  }

  std::vector<NodeId> take_schemas(Keyword keyword) {
    std::vector<NodeId> ids;
    for (const Value element : take(keyword, Type::array, "a list of schemas").elements()) {
      ids.push_back(compiler_.subschema(element, keyword, resource_));
    }
    return ids;
  }

  std::vector<NodeId> take_branches(Keyword keyword) {
    std::vector<NodeId> ids = take_schemas(keyword);
    if (ids.empty() && peek(keyword).exists()) compiler_.fail(keyword, peek(keyword), "must not be empty");
    return ids;
  }

  NodeId take_reference(Keyword keyword) {
    const Value value = take(keyword, Type::string, "a string");
    return value.exists() ? compiler_.reference(value, keyword, resource_) : kNoNode;
  }

  void read_types() {
    if (const Value value = take(type); value.exists()) {
      node_.types = 0;
      if (!value.is_array() || value.is_blank()) add_type(value);
      for (const Value name : value.elements()) add_type(name);
    }
    node_.nullable = peek(nullable).is_true() && take_flag(nullable);
    if (node_.nullable) node_.types |= type_bit(Type::null);
  }

  void add_type(Value name) {
    const Types types = types_named(name);
    node_.types |= types;
    if (types != 0) return;
    compiler_.fail(type, name,
                   fmt::format("must be object, array, string, number, integer, boolean or null, not {}",
                               excerpt(minified(name.raw()))));
  }

  void read_values() {
    if (const Value list = take(enumeration, Type::array, "a list"); list.exists()) {
      node_.enumeration =
          std::make_unique<ValueSet>(std::vector(list.elements().begin(), list.elements().end()));
    }
    if (const Value value = take(constant); value.exists()) {
      node_.constant = std::make_unique<ValueSet>(std::vector{value});
    }
  }

  void read_number() {
    read_bound(minimum, exclusive_minimum);
    read_bound(maximum, exclusive_maximum);
    if (!add_number_rule(multiple_of, multiple_of)) return;
    const Decimal& divisor = node_.number.back().operand;
    if (divisor.sign() <= 0 || divisor.significant_digits() > kMaxDivisorDigits) {
      compiler_.fail(multiple_of, peek(multiple_of),
                     fmt::format("must be above 0, with at most {} significant digits", kMaxDivisorDigits));
    }
  }

  /// In draft 4 and OpenAPI 3.0 the exclusive keyword is a flag on the inclusive one.
  void read_bound(Keyword inclusive, Keyword exclusive) {
    const bool is_flag = peek(exclusive).is_bool();
    add_number_rule(inclusive, is_flag && take_flag(exclusive) ? exclusive : inclusive);
    if (!is_flag) add_number_rule(exclusive, exclusive);
  }

  bool add_number_rule(Keyword keyword, Keyword meaning) {
    const Value value = take(keyword, Type::number, "a number");
    if (value.exists()) node_.number.push_back({meaning, Decimal(value.raw())});
    return value.exists();
  }

  void read_string() {
    StringRules rules{.length = take_range(min_length, max_length)};
    if (const Value source = take(pattern, Type::string, "a string"); source.exists()) {
      rules.pattern = compiler_.pattern(compiler_.keep(source), pattern, source);
    }
    if (compiler_.options().assert_formats || dialect_.has(Vocabulary::format_assertion)) {
      rules.format = find_format(decoded(peek(format)));
    }
    if (rules.format != nullptr) compiler_.note(rules.format->label);
    if (rules.format != nullptr || has_any({min_length, max_length, pattern})) {
      node_.string = std::make_unique<StringRules>(rules);
    }
  }

  void read_array() {
    if (!has_any({prefix_items, items, contains, min_items, max_items, unique_items})) return;
    ArrayRules& rules = *(node_.array = std::make_unique<ArrayRules>());
    if (peek(items).is_array()) {
      rules.prefix = take_schemas(items);
      rules.rest = take_schema(additional_items);
    } else {
      // Older drafts lack `prefixItems`, but to ignore it beside `items` would fail what its author allows.
      if (dialect_.draft == Draft::draft2020 || peek(items).exists())
        rules.prefix = take_schemas(prefix_items);
      rules.rest = take_schema(items);
    }
    rules.size = take_range(min_items, max_items);
    rules.unique = take_flag(unique_items);
    rules.contains = take_schema(contains);
    if (rules.contains != kNoNode)
      rules.matches = {take_count(min_contains, 1), take_count(max_contains, kUnbounded)};
  }

  void read_object() {
    if (!has_any({properties, pattern_properties, additional_properties, property_names, required,
                  min_properties, max_properties, dependent_required, dependent_schemas, dependencies})) {
      return;
    }
    ObjectRules& rules = *(node_.object = std::make_unique<ObjectRules>());
    for (const Member member : take_members(properties)) {
      rules.fields[field(member.key)].node = compiler_.subschema(member.value, properties, resource_);
    }
    for (const Member member : take_members(pattern_properties)) {
      const Pattern* compiled = compiler_.pattern(member.key, pattern_properties, member.value);
      rules.patterns.emplace_back(compiled, compiler_.subschema(member.value, pattern_properties, resource_));
    }
    for (const std::size_t index : fields_listed(required, take(required)))
      rules.fields[index].required = true;
    rules.required_count = std::ranges::count(rules.fields, true, &Field::required);
    rules.additional = take_schema(additional_properties);
    rules.names = take_schema(property_names);
    rules.size = take_range(min_properties, max_properties);
    for (const Keyword keyword : {dependent_required, dependent_schemas, dependencies}) {
      for (const Member member : take_members(keyword))
        rules.dependencies.push_back(dependency(keyword, member));
    }
    for (const auto& [name, index] : fields_) rules.index.push_back(index);
  }

  /// The index of a field, which is added if it is new.
  std::size_t field(std::string_view name) {
    const auto [entry, is_new] = fields_.try_emplace(name, fields_.size());
    if (is_new) node_.object->fields.push_back({.name = name});
    return entry->second;
  }

  std::vector<std::size_t> fields_listed(Keyword keyword, Value list) {
    if (list.exists() && (!list.is_array() || !std::ranges::all_of(list.elements(), &Value::is_string))) {
      compiler_.fail(keyword, list, "must be a list of strings");
    }
    std::vector<std::size_t> indices;
    for (const Value name : list.elements()) indices.push_back(field(compiler_.keep(name)));
    return indices;
  }

  Dependency dependency(Keyword keyword, Member member) {
    Dependency result{.keyword = keyword, .trigger = field(member.key)};
    if (keyword == dependent_required || (keyword == dependencies && member.value.is_array())) {
      result.required = fields_listed(keyword, member.value);
    } else {
      result.node = compiler_.subschema(member.value, keyword, resource_);
    }
    return result;
  }

  void read_applicators() {
    if (!has_any({ref, dynamic_ref, recursive_ref, all_of, any_of, one_of, negation, condition,
                  unevaluated_items, unevaluated_properties})) {
      return;
    }
    Applicators& rules = *(node_.applicators = std::make_unique<Applicators>());
    rules.all = take_branches(all_of);
    if (const NodeId target = take_reference(ref); target != kNoNode)
      rules.all.insert(rules.all.begin(), target);
    read_dynamic_reference(peek(dynamic_ref).exists() ? dynamic_ref : recursive_ref, rules);
    rules.any = take_branches(any_of);
    rules.one = take_branches(one_of);
    rules.negation = take_schema(negation);
    rules.condition = take_schema(condition);
    if (rules.condition != kNoNode) {
      rules.then = take_schema(then);
      rules.otherwise = take_schema(otherwise);
    }
    rules.unevaluated_items = take_schema(unevaluated_items);
    rules.unevaluated_fields = take_schema(unevaluated_properties);
  }

  /// It is an ordinary reference unless it points to a dynamic anchor.
  void read_dynamic_reference(Keyword keyword, Applicators& rules) {
    const NodeId target = take_reference(keyword);
    if (target == kNoNode) return;
    const std::string name = keyword == dynamic_ref ? Resolver::fragment_of(decoded(peek(keyword)))
                                                    : std::string(kRecursiveAnchor);
    if (compiler_.location(target).resource->dynamic_anchors.contains(name)) {
      rules.dynamic_target = target;
      rules.dynamic_anchor = compiler_.keep(name);
    } else {
      rules.all.push_back(target);
    }
  }

  Compiler& compiler_;
  const Resource& resource_;
  const Dialect& dialect_;
  std::array<Value, kKeywordCount> values_;
  std::map<std::string_view, std::uint32_t, decltype(&shorter_or_less)> fields_{shorter_or_less};
  Node node_;
};

}  // namespace

Node read_node(Compiler& compiler, Location location) {
  return NodeReader(compiler, location).read();
}

}  // namespace holdfast::schema
