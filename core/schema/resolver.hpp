#pragma once

#include <cstdint>
#include <deque>
#include <expected>
#include <forward_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/json/document.hpp"
#include "core/schema/keyword.hpp"
#include "core/schema/options.hpp"

namespace holdfast::schema {

/// Which keywords count, as `$schema` decides.
struct Dialect {
  Draft draft = Draft::draft2020;
  /// A bit for each `Vocabulary`.
  unsigned vocabularies = (1U << static_cast<unsigned>(Vocabulary::format_assertion)) - 1;
  /// A metaschema's demand for a vocabulary that we do not know, if it makes one.
  std::string_view unknown_vocabulary;

  [[nodiscard]] bool has(Vocabulary vocabulary) const {
    return (vocabularies >> static_cast<unsigned>(vocabulary) & 1U) != 0;
  }
  [[nodiscard]] bool ref_hides_siblings() const { return draft <= Draft::draft7; }
};

/// The name under which a `$recursiveAnchor` is kept among the dynamic anchors. No fragment spells it.
inline constexpr std::string_view kRecursiveAnchor = "/";

/// A document, or a subschema with an `$id` of its own.
struct Resource {
  std::uint32_t id = 0;
  std::string uri;
  json::Value root;
  const Resource* document = nullptr;
  Dialect dialect;
  std::map<std::string, json::Value, std::less<>> anchors;
  std::map<std::string, json::Value, std::less<>> dynamic_anchors;
};

struct Location {
  json::Value schema;
  const Resource* resource = nullptr;
};

/// Finds what references point to, within the schema and the preloaded documents.
class Resolver {
 public:
  /// Parsed documents go to `storage`.
  Resolver(const Options& options, std::forward_list<json::Document>& storage)
      : options_(options), storage_(storage) {}

  std::expected<Location, json::ParseError> add_root(std::string_view text);
  std::optional<Location> resolve(const Resource& base, std::string_view reference);
  /// The location of `schema`, a child of something in `parent`.
  [[nodiscard]] Location locate(json::Value schema, const Resource& parent) const;

  /// The part of a reference after `#`, decoded.
  static std::string fragment_of(std::string_view reference);

 private:
  Resource& add_document(std::string_view uri, json::Value root);
  Resource& add_resource(std::string uri, json::Value root, const Dialect& outer);
  void scan(json::Value schema, Resource& outer);
  Resource& identify(json::Value schema, Resource& outer);
  Dialect dialect_of(json::Value schema, const Dialect& outer);
  json::Value preloaded(std::string_view uri);
  const Resource* find_resource(const std::string& uri);
  std::optional<Location> find_fragment(const Resource& resource, std::string_view fragment);
  json::Value child(json::Value parent, std::string_view token);

  const Options& options_;
  std::forward_list<json::Document>& storage_;
  std::deque<Resource> resources_;
  std::map<std::string, const Resource*, std::less<>> by_uri_;
  std::unordered_map<const json::Node*, Resource*> by_root_;
  std::map<std::string_view, json::Value> preloaded_;
  /// The children of each container that a pointer has crossed, so that many references stay cheap.
  std::unordered_map<const json::Node*, std::map<std::string, json::Value, std::less<>>> children_;
};

}  // namespace holdfast::schema
