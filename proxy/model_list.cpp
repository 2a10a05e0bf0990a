#include "proxy/model_list.hpp"

#include <algorithm>
#include <set>

#include "core/json/writer.hpp"
#include "proxy/config/names.hpp"

namespace holdfast {
namespace {

std::vector<std::string> usable_routes(const Config& config, const ClientKey* key) {
  std::vector<std::string> names;
  for (const auto& route : config.routes) {
    const auto is_allowed = [&](const LinkConfig& link) {
      return key->allows(route.first, name_of(link, config));
    };
    if (key == nullptr || std::ranges::any_of(route.second.links, is_allowed)) names.push_back(route.first);
  }
  return names;
}

std::set<std::string> usable_links(const Config& config, const ClientKey* key) {
  std::set<std::string> names;
  for (const ProviderConfig& provider : config.providers) {
    for (const std::string& model : known_models(provider.kind)) names.insert(provider.name + '/' + model);
    for (const auto& [model, facts] : provider.models) names.insert(provider.name + '/' + model);
  }
  for (const auto& [name, route] : config.routes) {
    for (const LinkConfig& link : route.links) names.insert(name_of(link, config));
  }
  if (key == nullptr) return names;
  names.insert(key->links.begin(), key->links.end());
  std::erase_if(names, [key](const std::string& name) { return !key->allows(name, name); });
  return names;
}

void write_for_openai(json::Writer& out, std::span<const std::string> names, std::size_t routes) {
  out.field("object", "list").array("data");
  for (std::size_t index = 0; index < names.size(); ++index) {
    const std::string_view name = names[index];
    out.object().field("id", name).field("object", "model").field("created", 0);
    out.field("owned_by", index < routes ? "holdfast" : name.substr(0, name.find('/'))).end_object();
  }
  out.end_array();
}

void write_for_anthropic(json::Writer& out, std::span<const std::string> names) {
  out.array("data");
  for (const std::string& name : names) {
    out.object().field("id", name).field("type", "model").field("display_name", name);
    out.field("created_at", "1970-01-01T00:00:00Z").end_object();
  }
  out.end_array().field("has_more", false);
  names.empty() ? out.field("first_id", nullptr).field("last_id", nullptr)
                : out.field("first_id", names.front()).field("last_id", names.back());
}

}  // namespace

Buffer list_models(const Config& config, const ClientKey* key, Api api) {
  std::vector<std::string> names = usable_routes(config, key);
  const std::size_t routes = names.size();
  for (const std::string& link : usable_links(config, key)) {
    if (!config.routes.contains(link)) names.push_back(link);
  }
  Buffer body;
  json::Writer out(body);
  out.object();
  api == Api::messages ? write_for_anthropic(out, names) : write_for_openai(out, names, routes);
  out.end_object();
  return body;
}

}  // namespace holdfast
