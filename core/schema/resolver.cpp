#include "core/schema/resolver.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/schema/uri.hpp"

namespace holdfast::schema {
namespace {

/// The base of a schema that has no `$id`.
constexpr std::string_view kRootUri = "schema://request/root";
/// A longer `$id` names nothing. Each reference below it would cost its length.
constexpr std::size_t kMaxUriBytes = 2048;

constexpr auto kDrafts = std::to_array<std::pair<std::string_view, Draft>>({
    {"json-schema.org/draft-04/", Draft::draft4},
    {"json-schema.org/draft-06/", Draft::draft7},
    {"json-schema.org/draft-07/", Draft::draft7},
    {"json-schema.org/draft/2019-09/", Draft::draft2019},
    {"json-schema.org/draft/2020-12/", Draft::draft2020},
});

constexpr auto kVocabularies = std::to_array<std::pair<std::string_view, Vocabulary>>({
    {"/vocab/applicator", Vocabulary::applicator},
    {"2019-09/vocab/applicator", Vocabulary::unevaluated},
    {"/vocab/unevaluated", Vocabulary::unevaluated},
    {"/vocab/validation", Vocabulary::validation},
    {"/vocab/format-assertion", Vocabulary::format_assertion},
});

std::optional<Draft> draft_of(std::string_view uri) {
  for (const auto& [mark, draft] : kDrafts) {
    if (uri.contains(mark)) return draft;
  }
  return std::nullopt;
}

void read_vocabularies(json::Value listed, Dialect& dialect) {
  if (!listed.is_object()) return;
  dialect.vocabularies = 1U << std::to_underlying(Vocabulary::core);
  for (const json::Member member : listed.members()) {
    if (!draft_of(member.key) && member.value.is_true()) dialect.unknown_vocabulary = member.key;
    for (const auto& [suffix, vocabulary] : kVocabularies) {
      if (member.key.ends_with(suffix)) dialect.vocabularies |= 1U << std::to_underlying(vocabulary);
    }
  }
}

std::string_view without_fragment(std::string_view reference) {
  return reference.substr(0, reference.find('#'));
}

std::string unescape_token(std::string_view token) {
  std::string key;
  for (std::size_t i = 0; i < token.size(); ++i) {
    const bool is_escape = token.substr(i, 2) == "~0" || token.substr(i, 2) == "~1";
    key += is_escape && token[i + 1] == '1' ? '/' : token[i];
    if (is_escape) ++i;
  }
  return key;
}

void add_anchors(json::Value schema, Resource& resource) {
  if (const json::Value anchor = schema["$anchor"]; anchor.is_string()) {
    resource.anchors.emplace(anchor.string().str(), schema);
  }
  if (const json::Value anchor = schema["$dynamicAnchor"]; anchor.is_string()) {
    resource.anchors.emplace(anchor.string().str(), schema);
    resource.dynamic_anchors.emplace(anchor.string().str(), schema);
  }
  if (schema.node() == resource.root.node() && schema["$recursiveAnchor"].is_true()) {
    resource.dynamic_anchors.emplace(kRecursiveAnchor, schema);
  }
}

}  // namespace

std::expected<Location, json::ParseError> Resolver::add_root(std::string_view text) {
  auto root = storage_.emplace_front().parse_copy(text);
  if (!root) return std::unexpected(std::move(root.error()));
  return Location{*root, &add_document(kRootUri, *root)};
}

std::optional<Location> Resolver::resolve(const Resource& base, std::string_view reference) {
  const std::string fragment = fragment_of(reference);
  const std::string_view address = without_fragment(reference);
  if (address.empty()) {
    // Generators paste in schemas that have an `$id` and still mean `#` to be the document.
    const std::optional<Location> found = find_fragment(base, fragment);
    return found ? found : find_fragment(*base.document, fragment);
  }
  const Resource* resource = find_resource(resolve_uri(base.uri, address));
  return resource == nullptr ? std::nullopt : find_fragment(*resource, fragment);
}

Location Resolver::locate(json::Value schema, const Resource& parent) const {
  const auto own = by_root_.find(schema.node());
  return {schema, own == by_root_.end() ? &parent : own->second};
}

std::string Resolver::fragment_of(std::string_view reference) {
  const std::size_t hash = reference.find('#');
  return hash == std::string_view::npos ? "" : percent_decoded(reference.substr(hash + 1));
}

Resource& Resolver::add_document(std::string_view uri, json::Value root) {
  Resource& document = add_resource(std::string(uri), root, {.draft = options_.default_draft});
  document.document = &document;
  scan(root, document);
  return document;
}

Resource& Resolver::add_resource(std::string uri, json::Value root, const Dialect& outer) {
  const auto id = static_cast<std::uint32_t>(resources_.size());
  Resource& resource = resources_.emplace_back(
      Resource{.id = id, .uri = std::move(uri), .root = root, .dialect = dialect_of(root, outer)});
  by_uri_.emplace(resource.uri, &resource);
  by_root_.emplace(root.node(), &resource);
  return resource;
}

/// Records the identifiers at and below `schema`. The parser's depth limit bounds the recursion.
void Resolver::scan(json::Value schema, Resource& outer) {
  for (const json::Value element : schema.elements()) scan(element, outer);
  if (!schema.is_object()) return;
  Resource& resource = identify(schema, outer);
  add_anchors(schema, resource);
  for (const json::Member member : schema.members()) {
    if (member.value.type() < json::Type::array) continue;
    const std::optional<Keyword> keyword = find_keyword(member.key);
    const Holds holds = keyword ? info(*keyword).holds : Holds::data;
    if (holds == Holds::schemas) scan(member.value, resource);
    if (holds != Holds::named_schemas) continue;
    for (const json::Member named : member.value.members()) scan(named.value, resource);
  }
}

/// The resource that `schema` belongs to, which is a new one if it has an `$id`.
Resource& Resolver::identify(json::Value schema, Resource& outer) {
  const bool is_document = schema.node() == outer.root.node();
  const json::Value id =
      json::either(schema["$id"], outer.dialect.draft == Draft::draft4 ? schema["id"] : json::Value());
  if (!id.is_string()) return outer;
  if (!is_document && outer.dialect.ref_hides_siblings() && schema["$ref"].exists()) return outer;

  const std::string reference = id.string().str();
  Resource* resource = &outer;
  if (const std::string_view address = without_fragment(reference); !address.empty()) {
    std::string uri = resolve_uri(outer.uri, address);
    if (uri.size() > kMaxUriBytes) return outer;
    if (is_document) {
      outer.uri = std::move(uri);
      by_uri_.emplace(outer.uri, &outer);
    } else {
      resource = &add_resource(std::move(uri), schema, outer.dialect);
      resource->document = outer.document;
    }
  }
  if (std::string anchor = fragment_of(reference); !anchor.empty()) {
    resource->anchors.emplace(std::move(anchor), schema);
  }
  return *resource;
}

Dialect Resolver::dialect_of(json::Value schema, const Dialect& outer) {
  const std::string uri = schema["$schema"].string().str();
  if (const std::optional<Draft> draft = draft_of(uri)) return {.draft = *draft};
  const json::Value metaschema = preloaded(without_fragment(uri));
  if (!metaschema.exists()) return outer;
  Dialect dialect{.draft = draft_of(metaschema["$schema"].string().str()).value_or(outer.draft)};
  read_vocabularies(metaschema["$vocabulary"], dialect);
  return dialect;
}

/// Missing if there is no such document, or it is not JSON.
json::Value Resolver::preloaded(std::string_view uri) {
  const auto text = options_.documents.find(uri);
  if (text == options_.documents.end()) return {};
  const auto [entry, is_new] = preloaded_.try_emplace(text->first);
  if (is_new) entry->second = storage_.emplace_front().parse_copy(text->second).value_or(json::Value());
  return entry->second;
}

const Resource* Resolver::find_resource(const std::string& uri) {
  if (const auto known = by_uri_.find(uri); known != by_uri_.end()) return known->second;
  const json::Value root = preloaded(uri);
  return root.exists() ? &add_document(uri, root) : nullptr;
}

std::optional<Location> Resolver::find_fragment(const Resource& resource, std::string_view fragment) {
  if (!fragment.empty() && !fragment.starts_with('/')) {
    const auto anchor = resource.anchors.find(fragment);
    if (anchor == resource.anchors.end()) return std::nullopt;
    return Location{anchor->second, &resource};
  }
  Location location{resource.root, &resource};
  while (!fragment.empty()) {
    const std::size_t end = std::min(fragment.find('/', 1), fragment.size());
    location =
        locate(child(location.schema, unescape_token(fragment.substr(1, end - 1))), *location.resource);
    if (!location.schema.exists()) return std::nullopt;
    fragment.remove_prefix(end);
  }
  return location;
}

json::Value Resolver::child(json::Value parent, std::string_view token) {
  const auto [entry, is_new] = children_.try_emplace(parent.node());
  auto& children = entry->second;
  if (is_new) {
    for (const json::Member member : parent.members()) children.emplace(member.key, member.value);
    for (const json::Value element : parent.elements())
      children.emplace(std::to_string(children.size()), element);
  }
  const auto found = children.find(token);
  return found == children.end() ? json::Value() : found->second;
}

}  // namespace holdfast::schema
